//! The grammar of random programs that end, and whose output does not depend on the order of an array.
//!
//! gawk 5.2 changes an unset element by reading it, and `NF` by a `gsub` that finds nothing, so both are avoided.

pub(super) const SCRIPT: &str = "awk ‹flags› '
function twice(v) { return v v }
function bump(t, k,  old) { old = t[k]; t[k] = old + 1; return old }
function get(t, k) { return k in t ? t[k] : k }
function sum(d) { return d < 1 ? 0 : d + sum(d - 1) }
BEGIN { delete a; ‹setting›; x = ‹constant› }
‹rule›
‹rule›
‹rule›
END { ‹statements›; print NR, x, y, n, length(a); PROCINFO[\"sorted_in\"] = \"@ind_str_asc\"; for (k in a) print k, a[k] }' ‹files›";

pub(super) const RULES: &[(&str, &str)] = &[
    ("flags", "-F, ¦ -v y=3 ¦ -F'[ ,]+' ¦ -v OFS=: -v y=b ¦ -F' ' ¦ -F= -v n=1"),
    ("files", "numbers ¦ people open ¦ log ¦ gaps words ¦ sales.csv y=0.5 accents ¦ notes"),
    (
        "setting",
        "n = 0 ¦ OFS = \"-\" ¦ ORS = \"|\" ¦ RS = \"\" ¦ RS = \"a\" ¦ OFMT = \"%.2f\" ¦ SUBSEP = \":\" ¦ FS = \"p\" ¦ RS = \"[,.]\"",
    ),
    (
        "rule",
        "{ ‹statements› } ¦ ‹test› { ‹statements› } ¦ ‹test› ¦ ‹test›, ‹test› { ‹statements› } ¦ ‹test› { ‹statement›; next }",
    ),
    ("statements", "‹statement› ¦ ‹statement›; ‹statement› ¦ ‹statement›\nprint ‹value›, ‹value›"),
    (
        "statement",
        "print ‹value›, ‹value› ¦ ‹place› = ‹value› ¦ n += ‹number› ¦ print ¦ printf ‹format›, ‹value› ¦ a[‹key›]++ ¦ ‹place› ‹update› ‹number› \
         ¦ if (‹test›) { ‹statements› } else { ‹statements› } ¦ if (‹test›) ‹statement› ¦ y = substr(y, 1, 9) ‹value› ¦ delete a[‹key›] \
         ¦ for (i = 1; i <= NF && i < 5; i++) { if (‹test›) ‹leave›; n += $i; print i, $i } ¦ while (++j % 3) { x = ‹value› } \
         ¦ sub(‹regex›, ‹with›) ¦ if (NF > 1) gsub(‹regex›, ‹with›, ‹changed›) ¦ NF = ‹count› ¦ $0 = ‹value› ¦ print split(‹text›, p, ‹separator›), p[1], p[2] \
         ¦ print match(‹text›, ‹regex›), RSTART, RLENGTH ¦ if (NR < 3) print (getline x), NR ¦ x = bump(a, ‹key›) ¦ --n ¦ print ‹value› > \"out\"",
    ),
    ("leave", "break ¦ continue"),
    ("update", "+= ¦ -= ¦ *="),
    ("place", "x ¦ y ¦ $‹count› ¦ a[‹key›]"),
    ("changed", "x ¦ $2 ¦ $0"),
    ("key", "$1 ¦ NR % 3 ¦ \"k\" ¦ $1, NF ¦ length($2)"),
    ("count", "1 ¦ 2 ¦ 3 ¦ 5"),
    ("constant", "0 ¦ 2.5 ¦ \"ab\" ¦ \"\" ¦ \"10\" ¦ 7 ¦ \" 3x\" ¦ 1e3"),
    (
        "value",
        "$‹count› ¦ ‹constant› ¦ x ¦ y ¦ $NF ¦ ‹text› ¦ (‹number›) ¦ (‹test›) ¦ (‹test› ? ‹value› : ‹value›) ¦ get(a, $1) ¦ get(a, NR % 3)",
    ),
    (
        "number",
        "NR ¦ NF ¦ ‹count› ¦ +‹value› ¦ ‹number› + ‹number› ¦ ‹number› - ‹value› ¦ ‹value› * ‹number› ¦ ‹value› / ‹count› ¦ ‹value› % ‹count› \
         ¦ - ‹count› ^ 2 ¦ int(‹number›) ¦ length(‹text›) ¦ index(‹text›, ‹letter›) ¦ sum(‹count›) ¦ FNR",
    ),
    (
        "text",
        "$0 ¦ $1 ¦ ‹letter› ¦ (‹value› ‹value›) ¦ substr(‹value›, ‹count›) ¦ substr(‹text›, ‹number›, ‹count›) ¦ toupper(‹text›) ¦ tolower(‹value›) \
         ¦ sprintf(‹format›, ‹value›) ¦ twice(‹value›) ¦ gensub(‹regex›, ‹with›, ‹count›, ‹text›) ¦ FILENAME",
    ),
    ("letter", "\"a\" ¦ \"o\" ¦ \"é\" ¦ \"1\""),
    ("format", r#""%s\n" ¦ "%d;" ¦ "%5.1f" ¦ "[%-7s]" ¦ "%03d" ¦ "%.3s" ¦ "%g " ¦ "%+.2e" ¦ "%8s""#),
    (
        "test",
        "NR % 2 ¦ ‹regex› ¦ NF > ‹count› ¦ ‹value› ‹order› ‹value› ¦ ‹number› ‹order› ‹number› ¦ ‹value› ~ ‹regex› ¦ ‹text› !~ ‹letter› ¦ !‹value› \
         ¦ ‹test› && ‹test› ¦ ‹test› || ‹test› ¦ !(‹test›) ¦ ((‹key›) in a) ¦ $‹count›",
    ),
    ("order", "< ¦ == ¦ >= ¦ != ¦ > ¦ <="),
    ("regex", r"/a/ ¦ /[0-9]+/ ¦ /^[A-C]/ ¦ /p*l/ ¦ /e$/ ¦ /a|an/ ¦ /(o|s)+./ ¦ /[[:space:]]/ ¦ /\./ ¦ /[0-9]{2}/"),
    ("with", r#""-" ¦ "" ¦ "<&>" ¦ "\\&""#),
    ("separator", "\",\" ¦ \" \" ¦ ‹regex› ¦ FS"),
];
