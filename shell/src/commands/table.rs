//! The built-in commands.

use futures_util::future::LocalBoxFuture;

use super::*;

pub(super) struct Builtin {
    pub(super) name: &'static str,
    pub(super) usage: &'static str,
    /// As [`Args::parse`] takes them.
    pub(super) flags: Option<&'static str>,
    /// bash runs it in the shell's own process, which a broken pipe therefore ends.
    pub(super) in_shell: bool,
    pub(super) run: for<'a> fn(&'a mut Context<'_>, Args) -> LocalBoxFuture<'a, Result<()>>,
}

macro_rules! builtins {
    ($($in_shell:literal: [$($name:literal => $run:path, $flags:expr, $usage:literal;)*])*) => {
        &[$($(Builtin {
            name: $name,
            usage: $usage,
            flags: $flags,
            in_shell: $in_shell,
            run: |context, args| Box::pin($run(context, args)),
        },)*)*]
    };
}

pub(super) static BUILTINS: &[Builtin] = builtins! {
    true: [
        "echo" => printf::echo, None, "[-neE] [TEXT...]";
        "[" => test::bracket, None, "EXPRESSION ]";
        "test" => test::test, None, "[!] -e|-f|-d|-s|-n|-z A | A =|!=|-eq|-ne|-lt|-le|-gt|-ge|-nt|-ot B, joined by -a or -o";
        ":" => builtins::succeed, None, "";
        "true" => builtins::succeed, None, "";
        "false" => builtins::fail, None, "";
        "read" => read::read, Some("+ r a= d= n= u= p= s"), "[-r] [-d END] [-n CHARACTERS] [-u NUMBER] [-a ARRAY] [NAME...]";
        "mapfile" => read::mapfile, Some("+ t n= s= d= O= u="), "[-t] [-n COUNT] [-s SKIPPED] [-d END] [-O INDEX] [-u NUMBER] [ARRAY]";
        "readarray" => read::mapfile, Some("+ t n= s= d= O= u="), "[-t] [-n COUNT] [-s SKIPPED] [-d END] [-O INDEX] [-u NUMBER] [ARRAY]";
        "printf" => printf::printf, Some("+ v="), "[-v NAME] FORMAT [ARGUMENT...]";
        "break" => builtins::leave_loop, None, "[N]";
        "continue" => builtins::leave_loop, None, "[N]";
        "return" => builtins::exit, None, "[STATUS]";
        "exit" => builtins::exit, None, "[STATUS]";
        "shift" => builtins::shift, None, "[N]";
        "set" => builtins::set, None, "[-eufx] [-o pipefail] [-- ARGUMENT...]";
        "cd" => builtins::cd, Some("+ L P"), "[FOLDER | -]";
        "pwd" => builtins::pwd, Some("L P"), "";
        "shopt" => builtins::shopt, Some("s u"), "-s|-u nullglob|dotglob|globstar|nocasematch...";
        "declare" => declare::declare, Some(declare::FLAGS), "[-aAilurxg] NAME[=VALUE]... | -p NAME... | -F FUNCTION...";
        "typeset" => declare::declare, Some(declare::FLAGS), "[-aAilurxg] NAME[=VALUE]... | -p NAME... | -F FUNCTION...";
        "readonly" => declare::declare, Some("+ a A"), "[-aA] NAME[=VALUE]...";
        "export" => declare::declare, Some("+ n p"), "[-n] [NAME[=VALUE]...]";
        "local" => declare::declare, Some("+ a A i l u r x"), "[-aAilurx] NAME[=VALUE]...";
        "unset" => environment::unset, Some("+ v f"), "[-f] NAME[[KEY]]...";
        "type" => names::kind, Some("+ t"), "[-t] NAME...";
        "command" => names::command, Some("+ v"), "[-v] NAME [ARGUMENT...]";
        "help" => names::help, Some(""), "[NAME...]";
    ]
    false: [
        "cat" => cat::cat,
            Some("n|number b|number-nonblank s|squeeze-blank E|show-ends T|show-tabs v|show-nonprinting A|show-all e t"),
            "[-nbsAETv] [FILE...]";
        "grep" => grep::grep, Some(grep::FLAGS),
            "[-EFPivwxclLoqsnbHhraIzZ] [-m N] [-A N] [-B N] [-C N] [--include=GLOB] [--exclude=GLOB] [--exclude-dir=GLOB] \
             PATTERN | -e PATTERN... | -f FILE [FILE...]";
        "egrep" => grep::grep, Some(grep::FLAGS), "..., as grep -E";
        "fgrep" => grep::grep, Some(grep::FLAGS), "..., as grep -F";
        "jq" => crate::jq::jq, None,
            "[-rjcnsReSa] [--tab] [--indent N] [--arg NAME TEXT] [--argjson NAME JSON] [--slurpfile NAME FILE] \
             [--rawfile NAME FILE] FILTER [FILE... | --args TEXT... | --jsonargs JSON...]";
        "awk" => crate::awk::awk, Some(crate::awk::FLAGS),
            "[-F SEPARATOR | --csv] [-v NAME=VALUE]... [-i inplace] PROGRAM | -f FILE... [FILE | NAME=VALUE]...";
        "gawk" => crate::awk::awk, Some(crate::awk::FLAGS), "..., as awk";
        "sed" => sed::sed, Some(sed::FLAGS),
            "[-nEsz] [-i[SUFFIX]] SCRIPT | -e SCRIPT... | -f FILE... [FILE...], with all of GNU's commands but e";
        "cut" => cut::cut, Some("f|fields= c|characters= b|bytes= d|delimiter= s|only-delimited complement output-delimiter= z|zero-terminated"),
            "-f LIST [-d CHARACTER] [-s] | -c LIST | -b LIST [--complement] [--output-delimiter=TEXT] [-z] [FILE...]";
        "head" => head_tail::head, Some(head_tail::FLAGS), "[-n [-]LINES | -c [-]BYTES] [-qvz] [FILE...]";
        "tail" => head_tail::tail, Some(head_tail::FLAGS), "[-n [+]LINES | -c [+]BYTES] [-qvz] [FILE...]";
        "wc" => wc::wc, Some("l|lines w|words m|chars c|bytes L|max-line-length"), "[-lwmcL] [FILE...]";
        "sort" => sort::sort, Some(sort::FLAGS), "[-nrufbdghVMRmscCz] [-t CHARACTER] [-k FIELD[,FIELD]]... [-o FILE] [FILE...]";
        "uniq" => uniq::uniq,
            Some("c|count d|repeated D u|unique i|ignore-case f|skip-fields= s|skip-chars= w|check-chars= z|zero-terminated"),
            "[-cdDuiz] [-f N] [-s N] [-w N] [FILE [OUTPUT]]";
        "tr" => tr::tr, Some("+ d|delete s|squeeze-repeats c|C|complement t|truncate-set1"), "[-cdst] SET [SET]";
        "xargs" => xargs::xargs,
            Some("+ n|max-args= L|max-lines= I= i|replace? P|max-procs= 0|null d|delimiter= r|no-run-if-empty t|verbose a|arg-file="),
            "[-0rt] [-n N | -L N | -I TEXT] [-d CHARACTER] [-a FILE] [COMMAND [ARGUMENT...]]";
        "paste" => cut::paste, Some("s|serial d|delimiters= z|zero-terminated"), "[-sz] [-d CHARACTERS] [FILE...]";
        "nl" => cat::nl,
            Some("b|body-numbering= n|number-format= w|number-width= s|number-separator= v|starting-line-number= i|line-increment="),
            "[-b a|t|n] [-n ln|rn|rz] [-w WIDTH] [-s TEXT] [-v FIRST] [-i STEP] [FILE...]";
        "rev" => cat::rev, Some(""), "[FILE...]";
        "tac" => cat::tac, Some(""), "[FILE...]";
        "tee" => cat::tee, Some("a|append"), "[-a] [FILE...]";
        "seq" => seq::seq, Some("+ -# s|separator= w|equal-width f|format="), "[-w | -f FORMAT] [-s TEXT] [FIRST [STEP]] LAST";
        "yes" => seq::yes, Some("+"), "[TEXT...]";
        "sleep" => builtins::sleep, Some(""), "SECONDS; it counts against the script's time";
        "diff" => diff::diff, Some(diff::FLAGS),
            "[-u | -U N | -c | -C N | -y [-W N] [--suppress-common-lines] | -q] [-srNiwbZBa] [-x GLOB] [--label TEXT] \
             [--strip-trailing-cr] [--old|new|unchanged-line-format=FORMAT] OLD NEW";
        "cmp" => cmp::cmp, Some("s|silent|quiet l|verbose n|bytes="), "[-s | -l] [-n BYTES] FILE [FILE]";
        "comm" => join::comm, Some(join::COMM_FLAGS), "[-123z] [--output-delimiter=TEXT] [--total] SORTED SORTED";
        "join" => join::join, Some(join::JOIN_FLAGS),
            "[-t CHARACTER] [-1 FIELD] [-2 FIELD] [-j FIELD] [-a 1|2] [-v 1|2] [-e TEXT] [-o LIST|auto] [-iz] [--header] SORTED SORTED";
        "bc" => bc::bc, Some("l|mathlib q|quiet"), "[-l] [FILE...]";
        "expr" => expr::expr, None, "A |&<>=+-*/%: B | length TEXT | substr TEXT FROM COUNT | index TEXT CHARACTERS";
        "numfmt" => numfmt::numfmt, Some(numfmt::FLAGS),
            "[--from=si|iec|auto] [--to=si|iec|iec-i] [--suffix=TEXT] [--format=FORMAT] [--field=N] [-d CHARACTER] [--header] [NUMBER...]";
        "md5sum" => checksum::checksum::<md5::Md5>, Some(checksum::FLAGS), "[-c [--quiet | --status]] [--tag] [FILE...]";
        "sha1sum" => checksum::checksum::<sha1::Sha1>, Some(checksum::FLAGS), "[-c [--quiet | --status]] [--tag] [FILE...]";
        "sha256sum" => checksum::checksum::<sha2::Sha256>, Some(checksum::FLAGS), "[-c [--quiet | --status]] [--tag] [FILE...]";
        "sha512sum" => checksum::checksum::<sha2::Sha512>, Some(checksum::FLAGS), "[-c [--quiet | --status]] [--tag] [FILE...]";
        "shasum" => checksum::shasum, Some("a|algorithm= c|check"), "[-a 1|256|512] [-c] [FILE...]";
        "column" => layout::column, Some("t|table s|separator= o|output-separator= N|table-columns= R|table-right="),
            "-t [-s CHARACTERS] [-o TEXT] [-N NAMES] [-R COLUMNS] [FILE...]";
        "fold" => layout::fold, Some("# w|width= s|spaces b|bytes"), "[-sb] [-w WIDTH] [FILE...]";
        "fmt" => fmt::fmt, Some("# w|width= s|split-only u|uniform-spacing"), "[-su] [-w WIDTH] [FILE...]";
        "expand" => layout::expand, Some("# t|tabs= i|initial"), "[-i] [-t WIDTH] [FILE...]";
        "od" => dump::od, Some("c b t|format= A|address-radix= N|read-bytes= v"), "-c | -b | -tx1 | -tu1 [-A n|d|x] [-N BYTES] [-v] [FILE]";
        "xxd" => dump::xxd, Some("p r l= c="), "[-p [-r]] [-l BYTES] [-c COLUMNS] [FILE]";
        "shuf" => chance::shuf, Some("n|head-count= i|input-range= e|echo r|repeat o|output= z|zero-terminated"),
            "[-n COUNT] [-rz] [-o FILE] [FILE | -i FIRST-LAST | -e TEXT...]";
        "mktemp" => chance::mktemp, Some("d|directory u|dry-run q|quiet t p= tmpdir? suffix="),
            "[-du] [-t | -p FOLDER] [--suffix=TEXT] [NAME.XXXXXX]";
        "stat" => stat::stat, Some("c|format= printf= L|dereference"), "[-L] [-c FORMAT | --printf=FORMAT] PATH..., with %n %s %F %a %A %y %Y";
        "du" => stat::du, Some(stat::DU_FLAGS), "[-sachbkm0] [-d DEPTH] [--apparent-size] [--exclude=GLOB] [PATH...]";
        "split" => split::split, Some(split::FLAGS), "[-l LINES | -b BYTES] [-d] [-a LENGTH] [--additional-suffix=TEXT] [FILE [PREFIX]]";
        "truncate" => split::truncate, Some("s|size= c|no-create"), "[-c] -s [+|-]BYTES FILE...";
        "base64" => base64::base64, Some("d|decode w|wrap="), "[-d] [-w COLUMNS] [FILE]";
        "date" => date::date, Some("u|utc|universal d|date= r|reference= f|file= I|iso-8601? R|rfc-email rfc-3339="),
            "[-u] [-d DATE | -r FILE | -f FILE] [+FORMAT | -I[date|hours|minutes|seconds] | -R]";
        "ls" => ls::ls,
            Some("1 a|all A|almost-all l h|human-readable R|recursive r|reverse d|directory F|classify p S t v X group-directories-first color?"),
            "[-1aAlhRrdFpStvX] [--group-directories-first] [PATH...]";
        "find" => find::find, None,
            "[PATH...] [-maxdepth N] [-mindepth N] [-name|-iname|-path|-ipath GLOB] [-type f|d] [-empty] [-size N] \
             [-regex PATTERN] [-mtime|-mmin N] [-newer FILE] [-newermt DATE] [! | -o | ( )] \
             [-print | -print0 | -printf FORMAT | -prune | -delete | -quit | -exec COMMAND {} ;|+]";
        "mkdir" => copy::mkdir, Some("p|parents v|verbose"), "[-pv] FOLDER...";
        "rmdir" => copy::rmdir, Some("p|parents"), "[-p] FOLDER...";
        "touch" => copy::touch, Some("c|no-create m d|date= r|reference="), "[-c] [-d DATE | -r FILE] FILE...";
        "rm" => copy::rm, Some("r|R|recursive f|force d|dir v|verbose"), "[-rfdv] PATH...";
        "cp" => copy::cp, Some("r|R|a|recursive|archive p u|update f|force n|no-clobber v|verbose t|target-directory= T|no-target-directory parents"),
            "[-rapufnvT] [--parents] [-t FOLDER] SOURCE... TARGET";
        "mv" => copy::mv, Some("f|force n|no-clobber v|verbose t|target-directory= T|no-target-directory"), "[-fnvT] [-t FOLDER] SOURCE... TARGET";
        "basename" => names::basename, Some("+ a|multiple s|suffix= z|zero"), "PATH [SUFFIX] | -a [-z] [-s SUFFIX] PATH...";
        "dirname" => names::dirname, Some("z|zero"), "[-z] PATH...";
        "realpath" => names::realpath, Some("e|canonicalize-existing m|canonicalize-missing s|no-symlinks z|zero relative-to="),
            "[-emsz] [--relative-to=FOLDER] PATH...";
        "readlink" => names::realpath, Some("f|canonicalize e m n z|zero"), "[-femnz] PATH...";
        "printenv" => environment::printenv, Some(""), "[NAME...]";
        "which" => names::which, Some(""), "NAME...";
        "env" => environment::env, Some("+ i|ignore-environment u|unset= 0|null"), "[-i0] [-u NAME] [NAME=VALUE...] [COMMAND [ARGUMENT...]]";
    ]
};
