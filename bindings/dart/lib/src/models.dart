part of '../agentlib.dart';

/// The models in a folder, and the hub that they come from.
final class Models {
  /// An app on a phone gives a [folder] that the system does not back up.
  const Models({this.folder, this.endpoint, this.token, this.onlyUnmetered = false});

  /// Where they are kept; by default `AGENTLIB_MODELS`, or else the user's cache folder.
  final String? folder;

  /// The address of another hub than the usual one.
  final String? endpoint;

  /// The hub's access token.
  final String? token;

  /// Downloads only while [Device.update] last reported an unmetered network.
  final bool onlyUnmetered;

  /// Fetches a model unless it is here. [spec] is a catalogue name, `hf:OWNER/REPO[/FILE]` or a path.
  ///
  /// [quant] is such as `q8_0`. When [cancel] completes it fails as `aborted`, and a later pull resumes it.
  Future<PulledModel> pull(
    String spec, {
    String? quant,
    void Function(PullProgress)? onProgress,
    Future<void>? cancel,
  }) => _pull({'spec': spec, 'quant': ?quant}, onProgress, cancel);

  /// Pulls the default model for a device with this much memory, which on iOS must be given.
  Future<PulledModel> choose({int? memoryBytes, void Function(PullProgress)? onProgress, Future<void>? cancel}) =>
      _pull({'memory_bytes': ?memoryBytes}, onProgress, cancel);

  /// The models that are here.
  Future<List<({String name, String path, int bytes})>> list() async => listOf(
    await command<Object?>('models.list', {'folder': ?folder}),
    (model) => (name: model.at<String>('name'), path: model.at<String>('path'), bytes: model.at<int>('bytes')),
  );

  /// Deletes a model, and says whether it was here.
  Future<bool> remove(String spec) => command('models.remove', {'folder': ?folder, 'spec': spec});

  Future<PulledModel> _pull(Json fields, void Function(PullProgress)? onProgress, Future<void>? cancel) async {
    final all = {...fields, 'folder': ?folder, 'endpoint': ?endpoint, 'token': ?token, 'only_unmetered': onlyUnmetered};
    void report(Json item) => onProgress?.call(PullProgress._(item));
    return PulledModel._(
      await Bridge.current.call('models.pull', all, onItem: Zone.current.bindUnaryCallback(report), abort: cancel),
    );
  }
}

/// A model that is on the device.
final class PulledModel {
  PulledModel._(this._json);

  final Json _json;

  /// Its name.
  String get name => _json.at('name');

  /// Its file, for [LocalModel.open].
  String get path => _json.at('path');

  /// The better models that [Models.choose] could not get, by name, with the reasons.
  Map<String, String> get missed => {
    for (final model in _json.at<List<Object?>>('missed').cast<Json>()) model.at('name'): model.at('reason'),
  };
}

/// How far a pull has come.
final class PullProgress {
  PullProgress._(this._json);

  final Json _json;

  /// `download`, and then perhaps `convert`.
  String get stage => _json.at('stage');

  /// How much of this stage is done.
  int get done => _json.at('done');

  /// How much there is to this stage.
  int get total => _json.at('total');
}
