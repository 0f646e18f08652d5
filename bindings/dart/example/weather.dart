// An agent with one tool and a local model. Its argument is a model, such as `smollm2-135m` or a GGUF file.
import 'package:agentlib/agentlib.dart';

Future<void> main(List<String> arguments) async {
  final weather = tool(
    name: 'weather.get',
    description: "Get a city's weather.",
    schema: Schema.object({'location': Schema.string()}),
    idempotent: true,
    examples: [
      Example('Weather in Oslo?', {'location': 'Oslo'}, output: 'Oslo is wet', answer: 'It is wet there.'),
      Example('Weather in Cairo?', {'location': 'Cairo'}, output: 'Cairo is hot', answer: 'It is hot there.'),
    ],
    execute: (args, ctx) async => '${args['location']} is sunny',
  );
  final model = await LocalModel.open((await Models().pull(arguments.single)).path);
  final agent = AgentSpec(name: 'forecaster', instructions: 'Be brief.', tools: [weather]);
  final runner = await Runner.start(RunConfig(agent: agent, models: [model]));
  await for (final event in runner.send('Weather in Lima?')) {
    if (event case ToolResult(:final output)) print('[$output]');
    if (event case Finished(:final text)) print(text);
  }
  await runner.close();
}
