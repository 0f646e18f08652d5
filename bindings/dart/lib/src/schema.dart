part of '../agentlib.dart';

/// A JSON Schema.
final class Schema {
  /// Any schema, which is checked when a [Runner] opens.
  const Schema.fromJson(Map<String, Object?> json) : this._(json, false);

  const Schema._(this._json, this._optional);

  /// An object with exactly these properties, each required unless it is [optional].
  Schema.object(Map<String, Schema> properties)
    : this.fromJson({
        'type': 'object',
        'properties': {for (final MapEntry(:key, :value) in properties.entries) key: value._json},
        'required': [...properties.keys.where((key) => !properties[key]!._optional)],
        'additionalProperties': false,
      });

  /// A string.
  const Schema.string() : this.fromJson(const {'type': 'string'});

  /// A whole number.
  const Schema.integer() : this.fromJson(const {'type': 'integer'});

  /// Any number.
  const Schema.number() : this.fromJson(const {'type': 'number'});

  /// `true` or `false`.
  const Schema.boolean() : this.fromJson(const {'type': 'boolean'});

  /// A list of [items].
  Schema.array(Schema items) : this.fromJson({'type': 'array', 'items': items._json});

  /// One of these strings.
  Schema.choice(List<String> choices) : this.fromJson({'type': 'string', 'enum': choices});

  final Json _json;
  final bool _optional;

  /// Lets an object leave this property out.
  Schema optional() => Schema._(_json, true);

  /// Tells the model what the value means.
  Schema describe(String description) => withKeyword('description', description);

  /// Sets any other keyword, such as `maxLength`, `minimum` or `pattern`.
  Schema withKeyword(String keyword, Object? value) => Schema._({..._json, keyword: value}, _optional);

  /// The schema as JSON.
  Map<String, Object?> toJson() => _json;
}
