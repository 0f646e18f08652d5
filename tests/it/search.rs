//! The index, with the real embedder and real folders.

use std::fs;
use std::path::{Path, PathBuf};

use agentlib::models::ENGLISH_EMBEDDER;
use agentlib::store::Store;
use agentlib::testing::ScriptedTurn;
use agentlib::vfs::{FolderMount, Mount};
use agentlib::*;
use tempfile::TempDir;

use crate::support::models::{EMBEDDER, embedder, pulled};
use crate::support::program::Program;
use crate::support::*;

const NOTES: [(&str, &str); 6] = [
    ("car.md", "The tyres need air before the long drive."),
    ("health/teeth.txt", "Dentist on Monday at nine, about the crown."),
    ("bill-a.md", "Invoice INV-20931 from the roofer is still open."),
    ("bill-b.md", "Invoice INV-20913 from the roofer has been paid."),
    ("Küche.md", "Die Spülmaschine ist kaputt, der Techniker kommt am Freitag."),
    ("people.md", "Przybylski lent me his ladder. His number is 0171 555 0199."),
];

struct Notes {
    folder: TempDir,
    store: SqliteStore,
}

impl Notes {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let notes = Self { store: SqliteStore::open(folder.path().join("data")).unwrap(), folder };
        NOTES.iter().for_each(|(name, text)| notes.write(name, text));
        notes
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join("notes").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn mount(&self) -> FolderMount {
        FolderMount::open(self.folder.path().join("notes")).unwrap()
    }

    fn index(&self) -> Index {
        Index::new(self.mount(), embedder()).english(english()).kept_in(&self.store)
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }
}

fn english() -> Embedder {
    Embedder::open(pulled(ENGLISH_EMBEDDER)).unwrap().threads(1)
}

async fn best(index: &Index, query: &str) -> Hit {
    index.search(query, 1).await.unwrap().remove(0)
}

#[tokio::test]
async fn a_note_is_found_in_other_words_and_by_its_exact_code() {
    let notes = Notes::new();
    let index = notes.index();
    for (query, path) in [
        ("what is wrong with my vehicle", "/car.md"),
        ("tooth appointment", "/health/teeth.txt"),
        ("broken dishwasher", "/Küche.md"),
        ("INV-20913", "/bill-b.md"),
        ("has inv 20931 been paid?", "/bill-a.md"),
        ("01715550199", "/people.md"),
        ("przybylski", "/people.md"),
    ] {
        assert_eq!(best(&index, query).await.path, path, "{query}");
    }
    for query in ["\"", "tyres OR NEAR(a b) AND *", "text:-x ^y", "'; DROP TABLE pieces; --", "a\0b", "…"] {
        index.search(query, 3).await.unwrap();
    }
    for query in [" ", &"word ".repeat(4000)] {
        assert_eq!(index.search(query, 3).await, Err(SearchError::BadQuery));
    }
}

#[tokio::test]
async fn files_as_users_save_them_are_searched_and_a_hit_gives_its_line() {
    let notes = Notes::new();
    let filler = "The committee met again and put off its decision on the budget until the spring.\r\n\r\n".repeat(50);
    notes.write("long.md", format!("\u{feff}{filler}The spare key is under the blue flower pot.\r\n\r\n{filler}"));
    notes.write("marked.txt", "\u{feff}Feed the cat twice a day.\r\n");
    notes.write("latin.txt", b"Caf\xe9 on the corner");
    notes.write("photo.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF\0 key");
    notes.write(".git/config", "spare key");
    let index = notes.index();
    let skipped = index.update().await.unwrap().skipped;
    assert!(skipped.len() == 1 && skipped[0].contains("latin.txt"), "{skipped:?}");
    let hit = best(&index, "where is the spare key").await;
    assert_eq!((&*hit.path, hit.line), ("/long.md", 101));
    assert_eq!(best(&index, "pet food").await.text, "Feed the cat twice a day.");
}

#[tokio::test]
async fn it_follows_changes_and_keeps_nothing_of_what_is_gone() {
    let notes = Notes::new();
    assert_eq!(notes.index().update().await.unwrap().embedded, NOTES.len());
    assert_eq!(notes.index().update().await.unwrap(), Update::default());
    assert!(holds(&notes.data(), "Przybylski"));

    // The size stays, and so may the time.
    notes.write("car.md", "The roses need water before the heat wave");
    fs::remove_file(notes.folder.path().join("notes/people.md")).unwrap();
    let update = notes.index().update().await.unwrap();
    assert_eq!((update.embedded, update.removed), (1, 1));
    assert_eq!(best(&notes.index(), "garden").await.path, "/car.md");
    assert!(["rzybylski", "tyres"].iter().all(|word| !holds(&notes.data(), word)));

    notes.store.wipe().unwrap();
    assert!(!holds(&notes.data(), "roofer"));
}

#[tokio::test]
async fn an_index_that_is_damaged_or_another_embedders_is_made_anew() {
    let (notes, mut random) = (Notes::new(), fastrand::Rng::with_seed(4));
    notes.index().update().await.unwrap();
    let is_index = |path: &&PathBuf| path.extension().is_some_and(|kind| kind == "index");
    let path = files_under(notes.folder.path()).iter().find(is_index).unwrap().clone();
    let sound = fs::read(&path).unwrap();
    for page in 0..=sound.len() >> 15 {
        let mut damaged = sound.clone();
        match damaged.chunks_mut(1 << 15).nth(page) {
            Some(page) => random.fill(page),
            None => damaged.truncate(sound.len() / 2),
        }
        fs::write(&path, damaged).unwrap();
        assert_eq!(best(&notes.index(), "INV-20913").await.path, "/bill-b.md", "{page}");
    }
    let other = Index::new(notes.mount(), embedder()).kept_in(&notes.store);
    assert_eq!(other.update().await.unwrap().embedded, NOTES.len());
    let other = Index::new(notes.mount(), english()).kept_in(&notes.store);
    assert_eq!(other.update().await.unwrap().embedded, NOTES.len());
}

#[tokio::test]
async fn the_english_embedder_has_a_say_only_where_the_query_and_the_piece_are_english() {
    let notes = Notes::new();
    let others = [
        ("it.md", "Ricordati di pagare la bolletta della luce entro venerdì prossimo."),
        ("nl.md", "De fiets staat bij de fietsenmaker, morgen ophalen."),
        ("th.md", "พรุ่งนี้ต้องไปหาหมอฟันตอนเก้าโมง"),
    ];
    others.iter().for_each(|(name, text)| notes.write(name, text));
    let (both, one) = (notes.index(), Index::new(notes.mount(), embedder()));
    let queries = [
        ("what is due this week", true),
        ("recommended electrician", true),
        ("Was ist diese Woche fällig?", false),
        ("scadenze questa settimana", false),
    ];
    for (query, is_english) in queries {
        let (hits, alone) = (both.search(query, 99).await.unwrap(), one.search(query, 99).await.unwrap());
        assert!(alone.len() > 4, "{alone:?}");
        for hit in alone {
            let is_foreign = ["/Küche.md", "/it.md", "/nl.md", "/th.md"].contains(&&*hit.path);
            assert_eq!(hits.contains(&hit), is_foreign || !is_english, "{query}: {hit:?}");
        }
    }

    // The new piece takes the old one's place among the vectors.
    notes.write("car.md", "Die Reifen brauchen vor der langen Fahrt Luft.");
    let query = "the tyres need air";
    assert_eq!(best(&both, query).await, best(&one, query).await);
}

#[tokio::test]
async fn a_search_leaves_a_large_backlog_to_the_next_update_and_finds_its_pieces_meanwhile() {
    let (notes, quick) = (Notes::new(), Embedder::open(pulled("minilm-l6")).unwrap().threads(1));
    notes.write("log.md", (0..2100).map(|number| format!("# Box {number}\n")).collect::<String>());
    let index = Index::new(notes.mount(), embedder()).english(quick).kept_in(&notes.store);
    let query = "what is wrong with my vehicle";
    let early = best(&index, query).await;
    assert_eq!((&*early.path, index.catch_up().await.unwrap().backlog), ("/car.md", 2100 + NOTES.len()));

    fs::remove_file(notes.folder.path().join("notes/people.md")).unwrap();
    assert_eq!(index.catch_up().await.unwrap().backlog, 2099 + NOTES.len());
    assert!(!holds(&notes.data(), "rzybylski"));

    assert_eq!(index.update().await.unwrap(), Update::default());
    let late = best(&index, query).await;
    assert!(late.path == early.path && late.score != early.score, "{late:?}");
}

#[tokio::test]
async fn only_a_hit_in_a_private_file_makes_the_run_local_only() {
    let notes = Notes::new();
    notes.mount().label_local_only("/health/teeth.txt").unwrap();
    assert!(best(&notes.index(), "tooth").await.local_only);
    let search = ScriptedTurn::call("search", json!({"query": "car tyres"}));
    let script = ScriptedTurn::call("sh", json!({"script": "search 'tooth appointment' | jq -r . | cut -d: -f1"}));
    let agent = agent([]).tool(Search::new(embedder())).tool(Sh::new());
    let provider = testing::ScriptedProvider::new([search, say("Air."), script, say("Monday.")]);
    let config = RunConfig::new(agent, provider).store(notes.store.clone()).mount("/workspace", notes.mount());
    let runner = Runner::start(config).await.unwrap();
    for is_private in [false, true] {
        runner.ask("Look it up").await.unwrap();
        assert_eq!(runner.serialize_state().unwrap().is_local_only(), is_private);
    }
    assert_eq!(
        outputs(&runner),
        [format!("/workspace/car.md:1: {}", NOTES[0].1), "/workspace/health/teeth.txt\n".into()]
    );
}

#[tokio::test]
async fn a_runs_own_files_are_searched_without_a_store() {
    let write = tool("write", "", any_arguments(), |_, context| async move {
        context.vfs().write("/tmp/list", "Buy oat milk\nRenew the passport\n").await.map_err(ToolError::from)
    });
    let agent = agent([write.idempotent(true)]).tool(Search::new(embedder()).folder("/tmp").by_lines());
    let turns = [call("write", ""), ScriptedTurn::call("search", json!({"query": "travel documents"})), say("Done.")];
    let runner = Runner::start(RunConfig::new(agent, testing::ScriptedProvider::new(turns))).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(outputs(&runner)[1], "/tmp/list:2: Renew the passport");
}

#[tokio::test]
async fn the_program_goes_on_indexing_where_a_kill_left_it() {
    let program = Program::new();
    fs::create_dir(program.path("notes")).unwrap();
    for number in 0..600 {
        program.write(&format!("notes/{number}.md"), format!("Parcel PX-{number:04} lies in the hall."));
    }
    let words = format!("search --workspace notes --json --limit 2 --model {}", EMBEDDER.display());
    let mut running = program.spawn(&words, "PX-0599");
    // The files are taken in the order of their names, and this one lies in the third step.
    while !holds(&program.path("data"), "PX-0190") {
        std::thread::sleep(SECOND / 200);
    }
    running.child.kill().unwrap();
    assert_eq!(running.status(), None);

    let (mount, store) = (FolderMount::open(program.path("notes")), SqliteStore::open(program.path("data")));
    let update = Index::new(mount.unwrap(), embedder()).kept_in(&store.unwrap()).update().await.unwrap();
    assert!((1..=600 - 96).contains(&update.embedded), "{update:?}");
    let hits = program.succeed(&words, "PX-0599").events();
    assert_eq!((hits.len(), &hits[0]["type"], &hits[0]["path"]), (2, &json!("hit"), &json!("599.md")));
    program.run("search --workspace nowhere", "x").assert_refused(2, "no such folder");
}

#[tokio::test]
async fn the_suites_keep_their_scores() {
    let suites = [
        ("tune/search-notes", 42),
        ("tune/search-gist", 81),
        ("tune/search-nurse", 107),
        ("tune/search-carpenter", 108),
        ("score/search-notes", 42),
        ("score/search-everyday", 43),
        ("score/search-student", 44),
    ];
    for (suite, least) in suites {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/suites/{suite}.json"));
        let all: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let (cases, folder) =
            (|kind: &str| all[kind].as_array().map_or(&[][..], Vec::as_slice), tempfile::tempdir().unwrap());
        for note in cases("notes") {
            let path = folder.path().join(note["path"].as_str().unwrap());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, note["text"].as_str().unwrap()).unwrap();
        }
        let (index, mut found) =
            (Index::new(FolderMount::open(folder.path()).unwrap(), embedder()).english(english()), [0, 0]);
        for (count, (kind, limit)) in found.iter_mut().zip([("queries", 3), ("exact", 1)]) {
            for case in cases(kind) {
                let hits = index.query(case["query"].as_str().unwrap(), limit).await.unwrap();
                *count += usize::from(hits.iter().any(|hit| hit.path[1..] == case["path"]));
            }
        }
        eprintln!("{suite}: {found:?}");
        assert!(found[0] >= least && found[1] == cases("exact").len(), "{suite}: {found:?}");
    }
}
