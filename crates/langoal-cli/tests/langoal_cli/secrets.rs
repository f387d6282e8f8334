//! A secret in a URL reaches no path, file or message.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;
use tempfile::tempdir;

use crate::made_up::{run, write};
use crate::program::langoal;
use crate::sweep::with_file;
use crate::trained::files;

const SECRET: &str = "hush1234";

/// The address of a chat server that always gives one goal.
fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let lengths =
                head.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok());
            let mut body = vec![0; lengths.sum::<usize>()];
            reader.read_exact(&mut body).unwrap();
            let reply = json!({"choices": [{"message": {"content": "collect wood"}}]});
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    address
}

/// Runs a command in `dir`, and returns all that it printed, in which the secret must not be.
#[track_caller]
fn printed(dir: &Path, arguments: &str, code: i32) -> String {
    let output = langoal().current_dir(dir).args(arguments.split(' ')).env_remove("OPENAI_API_KEY").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(code) && !text.contains(SECRET), "{arguments}: {text}");
    text
}

#[test]
fn a_sweep_over_servers_and_its_report_hold_no_secret() {
    let dir = with_file(&format!(
        "steps = 32\nagents = ['ellm']\n[set]\nobs = 'symbolic'\neval.episodes = 1\ntrain.envs = 2\nthreads = 1\n\
         guide = {{ kind = 'openai', model = 'mock', budget = 4 }}\n\
         [grid]\nguide.url = ['http://{}/v1?token={SECRET}']",
        server()
    ));
    printed(dir.path(), "sweep study.toml", 0);
    assert!(printed(dir.path(), "sweep study.toml --list", 0).contains("finished\truns"));
    printed(dir.path(), "report runs --json --html a.html --svg a.svg --save a.jsonl", 0);
    for (path, bytes) in files(dir.path()).into_iter().filter(|(path, _)| !path.ends_with("study.toml")) {
        let both = format!("{} {}", path.display(), String::from_utf8_lossy(&bytes));
        assert!(!both.contains(SECRET), "{}", path.display());
    }
}

#[test]
fn an_error_that_quotes_a_url_leaves_out_its_secrets() {
    let dir = tempdir().unwrap();
    let url = format!("http://me:{SECRET}@127.0.0.1/v1?key={SECRET}");
    write(dir.path().join("unquoted.toml"), format!("guide.url = {url}"));
    write(dir.path().join("no-list.toml"), format!("[grid]\nguide.url = '{url}'"));
    for arguments in [
        format!("train --dry-run {url}"),
        format!("train --dry-run --steps {url}"),
        format!("audit --guide {url}"),
        "sweep no-list.toml".into(),
    ] {
        assert!(printed(dir.path(), &arguments, 2).contains("127.0.0.1/v1"), "{arguments}");
    }
    assert!(printed(dir.path(), "train --dry-run --config unquoted.toml", 2).contains("line 1"));
}

#[test]
fn a_folder_that_an_earlier_sweep_named_after_a_secret_is_reported_without_it() {
    let dir = tempdir().unwrap();
    let folder = format!("ellm_guide.url=http---host-v1-key={SECRET}_0123abcd/seed-0");
    run(&dir.path().join(folder), "ellm", 0, 1000, 1, "");
    assert!(printed(dir.path(), "report .", 0).contains("guide.url=0123abcd/seed-0"));
}
