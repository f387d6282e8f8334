//! `langoal train` under a chat server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::tempdir;

use crate::program::{fails, succeeds};
use crate::trained::{checkpoints, files, lines, on, text, train};

const KEY: &str = "sk-made-up-for-this-test";
/// In place of a status: the server never answers.
const STALL: u16 = 1;

struct Server {
    url: String,
    /// The headers of each request so far.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives so many answers and then `status`, with the request's headers echoed as some servers do.
    fn start(answers: usize, status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for (index, mut stream) in listener.incoming().flatten().enumerate() {
                let mut reader = BufReader::new(&stream);
                let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = head.collect::<Vec<_>>().join("\n").to_lowercase();
                let length =
                    head.lines().filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
                let mut body = vec![0; length.sum()];
                reader.read_exact(&mut body).unwrap();
                let goal = ["collect wood", "collect <sapling>"][body.len() % 2];
                let (status, reply) = match index < answers {
                    true => (200, json!({"choices": [{"message": {"content": goal}}]})),
                    false => (
                        status,
                        json!({"error": {"message": format!("refused {}", &head[head.find("bearer").unwrap_or(0)..])}}),
                    ),
                };
                requests.lock().unwrap().push(head);
                if status == STALL {
                    std::mem::forget(stream);
                    continue;
                }
                write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{reply}").unwrap();
            }
        });
        server
    }

    fn asked(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    fn train(&self, dir: &Path, options: &str) -> Command {
        let guide = "--agent ellm --guide openai --llm-model mock --set guide.retries=0";
        let mut command = train(dir, &format!("{guide} --llm-url {}/v1?key={KEY} {options}", self.url));
        command.env("OPENAI_API_KEY", KEY);
        command
    }
}

#[test]
fn an_outage_saves_and_the_run_resumes_as_if_there_had_been_none() {
    let whole = tempdir().unwrap();
    let broken = tempdir().unwrap();
    let steady = Server::start(usize::MAX, 0);
    succeeds(&mut steady.train(whole.path(), ""));
    assert!(steady.requests.lock().unwrap().iter().all(|head| head.contains(&format!("bearer {KEY}"))));
    let expected = files(whole.path());
    let in_training = lines(&expected, "metrics.jsonl").pop().unwrap()["guide/calls"].as_u64().unwrap() as usize;

    let error = fails(&mut Server::start(in_training - 2, 503).train(broken.path(), "--checkpoint-every 1e6"), 1);
    let saved = checkpoints(broken.path()).pop().unwrap().1;
    assert!(error.contains("503") && error.contains(&format!("saved at step {saved}")), "{error}");

    let mended = Server::start(usize::MAX, 0);
    let notes = fails(&mut mended.train(broken.path(), ""), 0);
    let found = files(broken.path());
    for name in ["stats.jsonl", "final.json", "transcript.jsonl"] {
        assert_eq!(text(&found, name), text(&expected, name));
    }
    assert_eq!(in_training - 2 + mended.asked(), steady.asked(), "an answer was paid for twice");

    assert!(!error.contains(KEY) && !notes.contains(KEY), "{error}{notes}");
    for (path, bytes) in &found {
        assert!(!bytes.windows(KEY.len()).any(|window| window == KEY.as_bytes()), "the key is in {}", path.display());
    }

    // The run's answers repeat its evaluation with no server.
    let asked = mended.asked();
    let answers = broken.path().join("answers.jsonl");
    let mut replay = on(broken.path(), "eval", "--json --set guide.replay_only=true --set");
    assert_eq!(succeeds(replay.arg(format!("guide.cache={}", answers.display()))), text(&expected, "final.json"));
    assert_eq!(mended.asked(), asked);
}

#[test]
fn a_fallback_that_stands_in_is_warned_of_and_named_beside_the_score() {
    for (answers, label) in [(0, "guide rules (a planner, not a language model), as the fallback"), (4, "fallback for")]
    {
        let dir = tempdir().unwrap();
        let notes = fails(&mut Server::start(answers, 503).train(dir.path(), "--set guide.fallback=rules"), 0);
        assert_eq!(notes.matches("warning: the language model is out of reach").count(), 1, "{notes}");
        assert!(!notes.contains(KEY), "{notes}");
        let result = text(&files(dir.path()), "final.json").to_owned();
        assert!(result.contains(label), "{result}");
    }
}

#[test]
fn a_wrong_key_is_an_input_error_that_does_not_show_it() {
    let error = fails(&mut Server::start(0, 401).train(tempdir().unwrap().path(), ""), 2);
    assert!(error.contains("401") && !error.contains(KEY), "{error}");
}

#[test]
fn a_key_goes_only_to_a_server_that_its_user_named() {
    let dir = tempdir().unwrap();
    let server = Server::start(usize::MAX, 0);
    succeeds(&mut server.train(dir.path(), "--steps 32"));
    let gets_key = |command: &mut Command, base_url: &str| {
        server.requests.lock().unwrap().clear();
        succeeds(command.env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", base_url));
        assert!(server.asked() > 0);
        server.requests.lock().unwrap().iter().any(|head| head.contains(KEY))
    };
    let other = Server::start(usize::MAX, 0);
    let eval = |options: &str| on(dir.path(), "eval", &format!("--set guide.max_tokens=77 --episodes 8 {options}"));
    assert!(!gets_key(&mut eval(""), &other.url));
    assert!(gets_key(&mut eval(""), &server.url));
    assert!(gets_key(&mut eval(&format!("--set guide.url={}", server.url)), &other.url));
    assert!(!gets_key(&mut train(dir.path(), ""), &other.url));
    assert_eq!(other.asked(), 0);
}

#[test]
fn a_stored_server_that_wants_the_key_is_an_error_that_names_the_fix() {
    let dir = tempdir().unwrap();
    let server = Server::start(0, 401);
    let steady = Server::start(usize::MAX, 0);
    succeeds(&mut steady.train(dir.path(), "--steps 32"));
    fails(&mut server.train(dir.path(), ""), 2);
    let error = fails(train(dir.path(), "").env("OPENAI_API_KEY", KEY), 2);
    assert!(error.contains("was not sent") && error.contains("guide.url"), "{error}");
}

#[test]
fn a_dry_run_counts_the_calls_and_makes_none() {
    let server = Server::start(usize::MAX, 0);
    let costs = succeeds(&mut server.train(tempdir().unwrap().path(), "--steps 1e5 --set guide.budget=77 --dry-run"));
    assert!(costs.contains("at most 77, for about 12500 questions"), "{costs}");
    assert_eq!(server.asked(), 0);
}

#[cfg(unix)]
#[test]
fn a_signal_saves_a_run_whose_server_has_stalled() {
    use nix::sys::signal::Signal;

    use crate::trained::Running;

    let steady = tempdir().unwrap();
    succeeds(&mut Server::start(usize::MAX, 0).train(steady.path(), ""));
    let expected = files(steady.path());
    let in_training = lines(&expected, "metrics.jsonl").pop().unwrap()["guide/calls"].as_u64().unwrap() as usize;

    let dir = tempdir().unwrap();
    let server = Server::start(in_training - 1, STALL);
    let running = Running::until(&mut server.train(dir.path(), "--set guide.timeout=3600"), dir.path(), 1);
    while server.asked() < in_training {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let notes = String::from_utf8(running.stop(Signal::SIGTERM).stderr).unwrap();
    assert!(notes.contains("stopped on request") && notes.contains("saved at step"), "{notes}");
    fails(&mut Server::start(usize::MAX, 0).train(dir.path(), ""), 0);
    assert_eq!(text(&files(dir.path()), "stats.jsonl"), text(&expected, "stats.jsonl"));
}

#[test]
fn the_transcript_is_in_step_with_the_checkpoint_and_the_page_shows_some_of_it() {
    let dir = tempdir().unwrap();
    let server = Server::start(usize::MAX, 0);
    succeeds(&mut server.train(dir.path(), "--checkpoint-every 100"));
    let expected = files(dir.path());
    let exchanges = lines(&expected, "transcript.jsonl");
    let first = &exchanges[0];
    let last = exchanges.last().unwrap();
    assert_eq!([&first["version"], &first["step"]], [1, 0]);
    assert_eq!(first["followed"][0], first["rounds"][0]["verdicts"][0]["text"]);
    assert!(last["step"].as_u64().unwrap() > 0);
    assert_eq!(last["requests"], lines(&expected, "metrics.jsonl").pop().unwrap()["guide/budget_used"]);

    // A run that begins again, after a kill in the middle of a line, writes each exchange once.
    std::fs::remove_dir_all(dir.path().join("checkpoints")).unwrap();
    std::fs::write(dir.path().join("transcript.jsonl"), format!("{}{{\"ver", text(&expected, "transcript.jsonl")))
        .unwrap();
    succeeds(&mut server.train(dir.path(), ""));
    assert_eq!(text(&files(dir.path()), "transcript.jsonl"), text(&expected, "transcript.jsonl"));

    let page = dir.path().join("page.html");
    succeeds(on(dir.path(), "report", "--html").arg(&page));
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("Step 0: ") && page.contains("You guide the player") && !page.contains("<sapling"));
}

#[test]
fn a_resumed_run_may_change_what_an_error_advises() {
    let dir = tempdir().unwrap();
    let server = Server::start(usize::MAX, 0);
    succeeds(&mut server.train(dir.path(), "--steps 100"));
    succeeds(&mut server.train(dir.path(), "--set guide.max_tokens=9000 --set guide.extra.reasoning_effort=low"));
    let config = text(&files(dir.path()), "config.toml").to_owned();
    assert!(config.contains("max_tokens = 9000") && config.contains("reasoning_effort = \"low\""), "{config}");
}
