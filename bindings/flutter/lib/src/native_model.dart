import 'dart:async';
import 'dart:convert';
import 'dart:io';

import 'package:agentlib/agentlib.dart';
import 'package:flutter/services.dart';

import 'channels.dart';

/// A model that the phone or a vendor's library runs. It may be listed on any phone, since the route asks it first.
final class NativeModel extends PlatformModel {
  NativeModel._(this.name, this.profile, this._which);

  @override
  final String name;

  @override
  final PlatformProfile profile;

  /// Names it in each call, or is null if this system has no such model.
  final Map<String, Object?>? _which;
  var _closed = false;

  static final _turns = <int, StreamController<PlatformEvent>>{};

  // A hot restart leaves the native side's turns running, so their numbers must not come again.
  static var _lastTurn = DateTime.now().microsecondsSinceEpoch;

  /// Apple's Foundation Models on iOS, and Gemini Nano on Android.
  static Future<NativeModel> system() {
    final model = Platform.isIOS ? 'foundation_models' : 'gemini_nano';
    return _open(model, {'model': model});
  }

  /// A `.litertlm` file in LiteRT-LM, on Android. [contextTokens] is at most what the file was made with.
  static Future<NativeModel> liteRtLm(String path, {required int contextTokens, bool gpu = false, String? name}) =>
      _openFile('litert_lm', path, contextTokens, gpu, name);

  /// A `.task` file in MediaPipe LLM Inference, likewise.
  static Future<NativeModel> mediaPipe(String path, {required int contextTokens, bool gpu = false, String? name}) =>
      _openFile('mediapipe', path, contextTokens, gpu, name);

  static Future<NativeModel> _openFile(String model, String path, int contextTokens, bool gpu, String? name) async {
    name ??= path.split('/').last.replaceFirst(RegExp(r'\.[^.]*$'), '');
    if (!Platform.isAndroid) return NativeModel._(name, PlatformProfile(contextTokens: contextTokens), null);
    return _open(name, {'model': model, 'path': path, 'context_tokens': contextTokens, 'gpu': gpu});
  }

  static Future<NativeModel> _open(String name, Map<String, Object?> which) async {
    channel.setMethodCallHandler(_receive);
    final can = await _call('profile', which) as Map<Object?, Object?>;
    final profile = PlatformProfile(
      contextTokens: can['context_tokens'] as int,
      background: can['background'] == true,
      images: can['images'] == true,
      tools: can['tools'] == true,
      structuredOutput: can['structured_output'] == true,
    );
    return NativeModel._(name, profile, which);
  }

  String? get _obstacle => _closed ? 'it has been closed' : (_which == null ? 'it runs on Android only' : null);

  @override
  Future<String?> availability() async => _obstacle ?? await _call('availability', _which!) as String?;

  @override
  Stream<PlatformEvent> generate(PlatformRequest request) {
    if (_obstacle case final obstacle?) {
      return Stream.error(PlatformModelException(PlatformErrorKind.unsupported, obstacle));
    }
    final turn = ++_lastTurn;
    final events = StreamController<PlatformEvent>();
    events.onListen = () async {
      _turns[turn] = events;
      try {
        await _call('generate', {..._which!, 'turn': turn, 'request': jsonEncode(request.toJson())});
      } on Object catch (error, stack) {
        events.addError(error, stack);
      }
      _turns.remove(turn);
      unawaited(events.close());
    };
    events.onCancel = () async {
      if (_turns.remove(turn) != null) await _call('cancel', {'turn': turn});
    };
    return events.stream;
  }

  /// Has Android fetch Gemini Nano, and lets the runs that wait for it go on. Other models have nothing to fetch.
  Future<void> download() async {
    if (_which?['model'] == 'gemini_nano') await _call('download', _which!);
    await PlatformModel.changed();
  }

  /// Frees a file's engine, which all models of the same settings share, and fails its turn in progress.
  Future<void> close() async {
    if (_closed) return;
    _closed = true;
    if (_which case {'path': _} && final which) await _call('close', which);
  }

  static Future<void> _receive(MethodCall call) async {
    if (call.arguments case {'turn': final int turn, 'item': final String item} when call.method == 'item') {
      try {
        _turns[turn]?.add(PlatformEvent.fromJson(jsonDecode(item)));
      } on FormatException catch (error, stack) {
        _turns[turn]?.addError(error, stack);
      }
    }
  }

  static Future<Object?> _call(String method, Map<String, Object?> arguments) async {
    try {
      return await channel.invokeMethod<Object?>(method, arguments);
    } on PlatformException catch (error) {
      throw PlatformModelException(
        PlatformErrorKind(error.code),
        error.message ?? error.code,
        retryAfter: switch (error.details) {
          final int ms => Duration(milliseconds: ms),
          _ => null,
        },
      );
    }
  }
}
