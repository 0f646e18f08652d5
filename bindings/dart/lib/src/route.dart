part of '../agentlib.dart';

/// What answers a run's turns: a [LocalModel], [PendingModel], [CloudModel] or [PlatformModel].
abstract final class ModelProvider {
  const ModelProvider._();

  Json _encode(Scope scope);
}

/// Picks a model for each turn.
final class ModelRoute {
  const ModelRoute._(this._json);

  /// A model on the device.
  ModelRoute.localOnly() : this._({'policy': 'local_only'});

  /// The device, unless the turn would take longer than [budget] and the cloud is quicker.
  ModelRoute.preferLocal({Duration? budget}) : this._({'policy': 'prefer_local', 'budget_ms': ?budget?.inMilliseconds});

  /// The first cloud that can serve.
  ModelRoute.preferCloud() : this._({'policy': 'prefer_cloud'});

  /// Whichever should finish first.
  ModelRoute.fastest() : this._({'policy': 'fastest'});

  final Json _json;

  /// Tells the route a model's score in an evaluation, from 0 to 1.
  ModelRoute measured(String provider, double accuracy) => ModelRoute._({
    ..._json,
    'measured': {...?_json.at<Json?>('measured'), provider: accuracy},
  });

  /// Avoids a model whose score is lower than this, in place of 0.8.
  ModelRoute leastAccuracy(double accuracy) => ModelRoute._({..._json, 'least_accuracy': accuracy});
}
