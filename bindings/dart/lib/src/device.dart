part of '../agentlib.dart';

/// The device that the app runs on.
abstract final class Device {
  /// Tells all runs and downloads of this isolate, and later ones, which fires the hooks of what has changed.
  ///
  /// A reading that is left out keeps its last value.
  static Future<void> update(DeviceState state) => command('device.update', {'state': state});
}

/// The device's readings, of which any may be unknown.
final class DeviceState {
  /// A state with these readings.
  const DeviceState({
    this.batteryPercent,
    this.charging,
    this.powerSaving,
    this.thermal,
    this.freeMemoryBytes,
    this.network,
    this.background,
  });

  /// Reads what [toJson] gives, as from a platform channel.
  DeviceState.fromJson(Map<Object?, Object?> json)
    : batteryPercent = (json['battery_percent'] as num?)?.round(),
      charging = json['charging'] as bool?,
      powerSaving = json['power_saving'] as bool?,
      thermal = json['thermal'] as Thermal?,
      freeMemoryBytes = (json['free_memory_bytes'] as num?)?.round(),
      network = json['network'] as Network?,
      background = json['background'] as bool?;

  /// The charge, from 0 to 100.
  final int? batteryPercent;

  /// Whether it is plugged in.
  final bool? charging;

  /// Whether it is saving power.
  final bool? powerSaving;

  /// How hot it is.
  final Thermal? thermal;

  /// The memory that the app may still take.
  final int? freeMemoryBytes;

  /// Its connection.
  final Network? network;

  /// Whether the app is out of sight.
  final bool? background;

  /// The known readings, by their names in snake case.
  Map<String, Object?> toJson() => {
    'battery_percent': ?batteryPercent,
    'charging': ?charging,
    'power_saving': ?powerSaving,
    'thermal': ?thermal?.name,
    'free_memory_bytes': ?freeMemoryBytes,
    'network': ?network?.name,
    'background': ?background,
  };
}

/// A device's connection. Later releases may add more.
extension type const Network(String name) {
  /// There is none.
  static const offline = Network('offline');

  /// Data costs the user, as on a mobile network.
  static const metered = Network('metered');

  /// Data is free, as on most Wi-Fi.
  static const unmetered = Network('unmetered');
}

/// How hot a device is. Later releases may add more.
extension type const Thermal(String name) {
  /// As usual.
  static const nominal = Thermal('nominal');

  /// Warm.
  static const fair = Thermal('fair');

  /// So hot that it slows down.
  static const serious = Thermal('serious');

  /// So hot that work should stop.
  static const critical = Thermal('critical');
}
