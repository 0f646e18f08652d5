part of '../agentlib.dart';

/// A call that a model made, and that was not run. It is not in the transcript.
final class Doubt extends _Record {
  Doubt._(super.json);

  /// The model that made it.
  String get provider => _json.at('provider');

  /// The tool's name.
  String get name => _json.at('name');

  /// Its arguments, which are empty if the model wrote anything but an object.
  Map<String, dynamic> get arguments => ToolCall._(_json).arguments;

  /// What speaks against it.
  DoubtKind get kind => _json.at('kind');

  /// The name of the argument that is in doubt, if it is one.
  String? get argument => _json.at('argument');

  /// What speaks against it in a sentence, as the model is told.
  String get reason => _json.at('reason');

  /// How sure the model was, if it says.
  Confidence? get confidence => ToolCall._(_json).confidence;
}

/// What can speak against a call. Later releases may add more.
extension type const DoubtKind(String name) {
  /// The user said not to.
  static const forbidden = DoubtKind('forbidden');

  /// The user asked for no action.
  static const notAsked = DoubtKind('not_asked');

  /// What the user asked for is done, or only a tool's result asked for this.
  static const surplus = DoubtKind('surplus');

  /// It waits for a lookup whose result the model has not seen.
  static const early = DoubtKind('early');

  /// A value stands nowhere in the conversation, and a lookup may find it.
  static const invented = DoubtKind('invented');

  /// A lookup has not found what it needs.
  static const notFound = DoubtKind('not_found');

  /// Only the user can give a value that it needs.
  static const missing = DoubtKind('missing');

  /// The conversation has a value that fits better, or several that fit as well.
  static const unclear = DoubtKind('unclear');

  /// The model was not sure of it.
  static const unsure = DoubtKind('unsure');

  /// A hook rejected it.
  static const rejected = DoubtKind('rejected');
}

/// How sure a local model was of a call. Each figure is a probability, from 0 to 1.
final class Confidence extends _Record {
  Confidence._(super.json);

  /// That of making a call, as against answering in words.
  double get call => _json.at<num>('call').toDouble();

  /// That of this tool, as against all the others.
  double get name => _json.at<num>('name').toDouble();

  /// That of the least likely token of its arguments.
  double get argument => _json.at<num>('argument').toDouble();
}
