part of '../agentlib.dart';

/// One entry of a transcript.
final class Message {
  Message._(this._json);

  final Json _json;

  /// Who it is from.
  Role get role => Role.values.byName(_json.at('role'));

  /// Its text parts, joined.
  String get text => _parts<String>('text').join();

  /// The model's thinking, joined.
  String get reasoning => _parts<String>('reasoning').join();

  /// The calls that it makes.
  List<ToolCall> get calls => [..._parts<Json>('call').map(ToolCall._)];

  /// The results that it carries.
  List<ToolResult> get results => [..._parts<Json>('result').map(ToolResult._)];

  /// Its pictures.
  List<ImagePart> get images => [
    for (final image in _parts<Json>('image')) ImagePart(image.at('media_type'), decodeBytes(image.at('data'))),
  ];

  Iterable<T> _parts<T>(String kind) =>
      _json.at<List<Object?>>('parts').whereType<Json>().map((part) => part[kind]).whereType<T>();

  @override
  String toString() => jsonEncode(_json);
}

/// The author of a message.
enum Role {
  /// The user.
  user,

  /// The model.
  assistant,

  /// The tools, with one result for each call of the message before.
  tool,
}

/// A picture in a message.
final class ImagePart {
  /// An encoded file of this [mediaType].
  const ImagePart(this.mediaType, this.data);

  /// Such as `image/png`.
  final String mediaType;

  /// The file.
  final Uint8List data;
}

/// A request to run a tool.
final class ToolCall {
  ToolCall._(this._json);

  final Json _json;

  /// Unique within the run.
  String get id => _json.at('id');

  /// The tool's name.
  String get name => _json.at('name');

  /// Its arguments, which are empty if the model wrote anything but an object.
  Map<String, dynamic> get arguments => switch (_json['arguments']) {
    final Json arguments => arguments,
    _ => {},
  };

  @override
  String toString() => '$name(${jsonEncode(_json['arguments'])})';
}

/// A page of a transcript.
final class Transcript {
  Transcript._(Json json) : count = json.at('count'), messages = listOf(json['messages'], Message._);

  /// The length of the whole transcript.
  final int count;

  /// The messages of this page.
  final List<Message> messages;
}

/// Token counts.
final class Usage {
  Usage._(this._json);

  final Json _json;

  /// Prompt tokens, the cached ones included.
  int get inputTokens => _json.at('input_tokens');

  /// Prompt tokens that were not computed again.
  int get cachedTokens => _json.at('cached_tokens');

  /// Generated tokens.
  int get outputTokens => _json.at('output_tokens');
}
