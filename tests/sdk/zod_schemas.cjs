// Makes random schemas with zod 3 and 4. Takes a seed and a count, and writes a JSON list of [schema, valid value].

const { z: z3 } = require("zod/v3");
const { z: z4 } = require("zod/v4");
const { zodToJsonSchema } = require("zod-to-json-schema");

const NAMES = ["id", "title", "type", "items", "required", "anyOf", "$filter", "due date", "größe", "tags[]", "const"];
let state = Number(process.argv[2]);
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const choose = (all) => all[Math.floor(random() * all.length)];

function leaves(z) {
  const tree = z.object({ label: z.string(), children: z.lazy(() => z.array(tree)).optional() });
  const both = [
    [z.string(), 'Zoë says "hi"'],
    [z.string().min(1).max(100000).describe("Any text."), "é"],
    [z.string().email(), "ana@example.com"],
    [z.string().url(), "https://example.com/a"],
    [z.string().uuid(), "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b"],
    [z.string().datetime(), "2031-02-28T09:30:00Z"],
    [z.string().datetime({ offset: true }), "2031-02-28T09:30:00+01:00"],
    [z.string().date(), "2031-02-28"],
    [z.string().duration(), "P3D"],
    [z.string().emoji(), "🦀"],
    [z.string().cuid2(), "tz4a98xxat96iws9zmbrgj3a"],
    [z.string().base64(), "aGk="],
    [z.string().startsWith("https://").endsWith(".png"), "https://a.png"],
    [z.string().regex(/^\p{L}[\p{L} ]*$/u), "Łódź"],
    [z.string().regex(/^[\w-.]+\/[\w-.]+$/), "a-b/c.d"],
    [z.string().regex(/^(?<year>\d{4})-(?!00)\d\d$/), "2031-07"],
    [z.string().regex(/^[^]{1,9}$/), "a\nb"],
    [z.string().regex(/^#[0-9a-f]{6}$/), "#00ff7f"],
    [z.number(), -2.5],
    [z.number().int(), 42],
    [z.number().int().positive().max(100), 42],
    [z.number().min(-Number.MAX_VALUE).max(Number.MAX_VALUE), 0.5],
    [z.number().gt(0).lt(1).multipleOf(0.25), 0.75],
    [z.boolean().default(false), true],
    [z.null(), null],
    [z.any(), { a: [1] }],
    [z.unknown(), "what"],
    [z.literal("only"), "only"],
    [z.literal(3), 3],
    [z.enum(["red", "grün"]), "grün"],
    [z.union([z.literal("a"), z.literal(1), z.null()]), 1],
    [z.array(z.any()), [1, "two"]],
    [z.object({}).passthrough(), { more: 1 }],
    [z.tuple([]), []],
    [tree, { label: "a", children: [{ label: "b" }] }],
  ];
  if (z === z3) return [...both, [z.string().ip(), "192.0.2.7"], [z.string().cuid(), "cjld2cjxh0000qzrmn831i7rn"]];
  return [
    ...both,
    [z.json(), { a: [1, null] }],
    [z.ipv6(), "2001:db8::1"],
    [z.hostname(), "example.com"],
    [z.e164(), "+15555550100"],
    [z.int32(), -7],
    [z.float32(), 1.5],
    [z.float64(), 1.5],
    [z.iso.time(), "09:30"],
    [z.templateLiteral(["n", z.number()]), "n12"],
    [z.string().meta({ id: `Named${state}`, deprecated: true, examples: ["x"] }), "x"],
  ];
}

function anyType(z, known, depth) {
  if (depth === 0 || random() < 0.5) return choose(known);
  const [[kind, value], [other, second]] = [anyType(z, known, depth - 1), anyType(z, known, depth - 1)];
  const open = (name, of) => z.object({ [name]: of }).passthrough();
  return choose([
    () => [z.array(kind), [value, value]],
    () => [z.array(kind).min(1).max(500), [value]],
    () => [z.tuple([kind, other]), [value, second]],
    () => [z.tuple([kind]).rest(other), [value, second, second]],
    () => [z.record(z.string(), kind), { key: value }],
    () => [z.record(z.enum(["a", "b"]), kind), { a: value, b: value }],
    () => [z.record(z.string().regex(/^(?!_)\w+$/), kind), { key: value }],
    () => [kind.nullable(), null],
    () => [z.union([kind, other]), second],
    () => [z.intersection(open("left", kind), open("right", other)), { left: value, right: second }],
    () => object(z, known, depth - 1),
    () => taggedUnion(z, known, depth - 1),
  ])();
}

function object(z, known, depth, tag) {
  const [shape, values] = tag ? [{ kind: z.literal(tag) }, { kind: tag }] : [{}, {}];
  for (const name of NAMES.filter(() => random() < 0.3)) {
    const [[kind, value], isOptional] = [anyType(z, known, depth), random() < 0.4];
    shape[name] = isOptional ? choose([kind.optional(), kind.nullish()]) : kind;
    if (!isOptional || random() < 0.5) values[name] = value;
  }
  return [choose([z.object(shape), z.object(shape).strict(), z.object(shape).catchall(z.number())]), values];
}

function taggedUnion(z, known, depth) {
  const [[first], [second, value]] = [object(z, known, depth, "first"), object(z, known, depth, "second")];
  return [z.discriminatedUnion("kind", [first, second]), value];
}

function makeCase() {
  const z = choose([z3, z4]);
  const [kind, value] = (random() < 0.15 ? taggedUnion : object)(z, leaves(z), 3);
  kind.parse(value);
  if (z === z3) return [zodToJsonSchema(kind, { target: choose(["jsonSchema7", "jsonSchema2019-09"]) }), value];
  const [target, reused] = [choose(["draft-2020-12", "draft-7", "draft-4"]), choose(["inline", "ref"])];
  return [z4.toJSONSchema(kind, { target, reused, io: "input" }), value];
}

console.log(JSON.stringify(Array.from({ length: Number(process.argv[3]) }, makeCase)));
