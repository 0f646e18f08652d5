part of '../agentlib.dart';

/// One entry of a transcript.
final class Message extends _Record {
  Message._(super.json);

  /// Who it is from.
  Role get role => _json.at('role');

  /// Its text parts, joined.
  String get text => _parts<String>('text').join();

  /// The model's thinking, joined.
  String get reasoning => _parts<String>('reasoning').join();

  /// When and where the user wrote, as the model is told it.
  String? get moment => _parts<String>('moment').firstOrNull;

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
}

/// The author of a message. Later releases may add more.
extension type const Role(String name) {
  /// The user.
  static const user = Role('user');

  /// The model.
  static const assistant = Role('assistant');

  /// The tools, with one result for each call of the message before.
  static const tool = Role('tool');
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
final class ToolCall extends _Record {
  ToolCall._(super.json);

  /// Unique within the run.
  String get id => _json.at('id');

  /// The tool's name.
  String get name => _json.at('name');

  /// Its arguments, which are empty if the model wrote anything but an object.
  Map<String, dynamic> get arguments => switch (_json['arguments']) {
    final Json arguments => arguments,
    _ => {},
  };

  /// How sure the model was of it, if it says.
  Confidence? get confidence => switch (_json['confidence']) {
    final Json figures => Confidence._(figures),
    _ => null,
  };

  @override
  String toString() => '$name(${jsonEncode(_json['arguments'])})';
}

/// A page of a transcript.
final class TranscriptPage extends _Record {
  TranscriptPage._(super.json);

  /// The length of the whole transcript.
  int get count => _json.at('count');

  /// The messages of this page.
  List<Message> get messages => listOf(_json['messages'], Message._);
}
