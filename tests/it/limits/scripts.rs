//! Sh's usual limits.

use super::*;

async fn told(sh: Sh, script: &str) -> String {
    let model = ScriptedProvider::new([ScriptedTurn::call("sh", json!({"script": script})), say("Done.")]);
    let sink = command("sink", "", |_, _| async { Ok(String::new()) });
    let config = RunConfig::new(agent([sink.idempotent(true)]).tool(sh), model).default_context(u32::MAX);
    let runner = Runner::start(config).await.unwrap();
    runner.ask("Go").await.unwrap();
    outputs(&runner).remove(0)
}

fn patient() -> Sh {
    Sh::new().time_limit(600 * SECOND)
}

/// The script with the first number runs, and with the second it names the cause. `N` stands for
/// the number, and what is between `‹` and `›` is written so many times.
async fn assert_bounds(cases: &[(&str, [usize; 2], &str)]) {
    for (form, sizes, cause) in cases {
        let [within, beyond] = sizes.map(|size| {
            let pieces = form.split(['‹', '›']).enumerate();
            let script: String =
                pieces.map(|(index, piece)| piece.repeat(if index % 2 == 1 { size } else { 1 })).collect();
            script.replace('N', &size.to_string())
        });
        let (within, beyond) = (told(patient(), &within).await, told(patient(), &beyond).await);
        let failed =
            ["[exit status", "[stderr]", "sh: ", "Nothing was run"].iter().any(|start| within.starts_with(start));
        assert!(!failed && beyond.contains(cause), "{form}\n{within:.300}\n{beyond:.300}");
    }
}

#[tokio::test]
async fn a_script_computes_for_3_seconds_and_50_million_steps() {
    let (timed, counted) = tokio::join!(
        told(Sh::new().step_limit(u64::MAX), "while :; do :; done"),
        told(patient(), "echo | sed ':a;ba'")
    );
    assert_has(timed, "computed for more than 3s");
    assert_has(counted, "more than 50000000 steps");
}

#[tokio::test]
async fn what_a_script_uses_is_bounded() {
    assert_bounds(&[
        ("printf -v a %8000000s; ‹b+=(\"$a\"); ›", [5, 8], "more than 65536 KiB of memory"),
        ("printf %Ns", [8 * MIB, 8 * MIB + 1], "printed more than 8192 KiB"),
        ("for i in $(seq N); do sink; done", [1000, 1001], "more than 1000 calls"),
        ("f() { case $1 in 0) ;; *) f $(($1 - 1));; esac; }; f N", [160, 170], "recurses too deeply"),
        ("jq -n 'reduce range(N) as $_ (0; [.]) | length'", [256, 257], "nests data too deeply"),
        ("printf %Ns | grep -E ' {100}'", [MIB, 2 * MIB], "too long for so large"),
    ])
    .await;
}

#[tokio::test]
async fn an_awk_program_is_bounded() {
    assert_bounds(&[
        ("awk \"$(printf %Ns)\"", [256 << 10, (256 << 10) + 1], "at most 256 KiB"),
        ("awk '‹(›1‹)›'", [499, 500], "more than 500 deep"),
        ("echo | awk '{ a‹[1]› = 1 }'", [100, 101], "nests or recurses too deeply"),
        ("awk '{ system(\": \" $0) }' <<< $(printf %0Nd)", [(128 << 10) - 2, (128 << 10) - 1], "over 128 KiB"),
        ("awk -v OFMT=%Nf 1", [1000, 1001], "a number's format"),
    ])
    .await;
}

#[tokio::test]
async fn a_scripts_text_is_bounded() {
    assert_bounds(&[
        (":‹ ›", [(256 << 10) - 1, 256 << 10], "Nothing was run. sh: line 1: a script is at most 256 KiB"),
        ("‹{ ›:‹; }›", [63, 65], "nests more than 64 deep"),
        (":‹ | :›", [63, 64], "at most 64 stages"),
        (": $((1‹+1›))", [999, 1000], "at most 1000 operands"),
        (": {1..N}", [150_000, 200_000], "too many words"),
    ])
    .await;
}

#[tokio::test]
async fn what_a_command_takes_is_bounded() {
    assert_bounds(&[
        ("printf x%Ns > p; grep -Ff p p", [(64 << 10) - 2, 64 << 10], "over 64 KiB"),
        ("echo a | grep -E '‹(›a‹)›'", [99, 101], "nested"),
        ("echo a | grep -E '(a{0,N}){100}'", [10, 1000], "too large"),
        ("jq -n '0‹ + (0)›'", [500, 501], "at most 500 brackets"),
        ("jq -n '0‹, 0›'", [1999, 2000], "4000 words and signs"),
        ("jq -n '[]‹[1:]›'", [8, 9], "at most 8 slices"),
        ("echo '‹[›‹]›' | jq length", [127, 128], "recursion limit"),
        ("ls‹ -a›", [1000, 1001], "more than 1000 flags"),
        ("test ‹! ›''", [999, 1000], "at most 1000 words"),
        ("find .‹ -true›", [999, 1001], "at most 1000 words"),
        ("printf %Ns | sink", [4 * MIB, 4 * MIB + 1], "over 4 MiB"),
        ("echo | tr '‹a›' b", [64 << 10, (64 << 10) + 2], "at most 64 KiB"),
        ("date '+‹a›'", [4 << 10, (4 << 10) + 1], "at most 4 KiB"),
        ("printf %.Nf 1", [1000, 1001], "at most 1000"),
        ("seq ‹1› ‹1›", [18, 20], "at most 18 plain digits"),
        ("bc <<< '10^N'", [49_999, 50_500], "at most 50000 digits"),
        ("bc <<< '‹(›1‹)›'", [198, 199], "more than 200 deep"),
        ("bc <<< 'define f(n) { if (n) return f(n - 1); }; f(N)'", [9_999, 10_000], "recurses too deeply"),
        ("expr 1‹ + 1›", [499, 500], "at most 1000 words"),
        ("expr ‹9› + 0", [38, 39], "at most 38 digits"),
        ("date -d '‹ ›'", [1 << 10, (1 << 10) + 1], "invalid date"),
    ])
    .await;
}
