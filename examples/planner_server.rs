//! Crafter's planner behind an OpenAI-compatible endpoint. It is not a language model. It reads the prompt and nothing
//! else, so it shows how much of a good adviser's advice reaches the agent within a budget of requests.
//!
//! ```sh
//! cargo run --release --example planner_server &
//! langoal train --out runs/advised --guide openai --llm-url http://127.0.0.1:8377 --llm-model planner \
//!     --set guide.choose=true --set guide.budget=400
//! ```
//!
//! Under the model name `random` it takes any of the options.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use clap::Parser;
use langoal::Scene;
use langoal::crafter::rules::Planner;
use serde_json::{Value, json};

const MOST_BODY_BYTES: u64 = 1 << 20;

#[derive(Parser)]
struct Args {
    /// The port on 127.0.0.1
    #[arg(long, default_value_t = 8377)]
    port: u16,
}

/// The phrases after the colon, on the line of `prompt` that begins with `label`.
fn listed<'a>(prompt: &'a str, label: &str) -> Vec<&'a str> {
    let line = prompt.lines().find(|line| line.starts_with(label)).and_then(|line| line.split_once(": "));
    line.map(|(_, phrases)| phrases.split(", ").collect()).unwrap_or_default()
}

/// The scene of a prompt with `guide.exact`, which is the default for a server that chooses.
fn scene(prompt: &str) -> Scene {
    let counted = |(name, count): (&str, &str)| Some((name.to_owned(), count.parse().ok()?));
    let vital = |phrase: &str| phrase.trim_end_matches(" (low)").split_once(' ').and_then(counted);
    let item = |phrase: &str| phrase.split_once(' ').and_then(|(count, name)| counted((name, count)));
    let thing = |phrase: &str| phrase.split_once(" at distance ").and_then(counted);
    let mut scene = Scene::default();
    scene.vitals = listed(prompt, "Status").into_iter().filter_map(vital).collect();
    scene.inventory = listed(prompt, "Inventory").into_iter().filter_map(item).collect();
    scene.nearby = listed(prompt, "Nearby").into_iter().filter_map(thing).collect();
    let unreached = listed(prompt, "Unreached");
    let goals = crafter_env::Achievement::ALL.iter().map(|goal| goal.name().replace('_', " "));
    (scene.unreached, scene.achieved) = goals.partition(|goal| unreached.contains(&goal.as_str()));
    scene
}

/// The option that the planner ranks first. If it wants none of them, any will do.
fn choose<'a>(planner: &Planner, model: &str, prompt: &'a str) -> Option<&'a str> {
    let options = listed(prompt, "Reply");
    let ranked = if model == "random" { Vec::new() } else { planner.plan(&scene(prompt), usize::MAX) };
    let mut hasher = DefaultHasher::new();
    prompt.hash(&mut hasher);
    let any = options.get(hasher.finish() as usize % options.len().max(1));
    ranked.iter().find_map(|goal| options.iter().find(|option| *option == goal)).or(any).copied()
}

/// Answers the requests of one connection.
fn serve(mut stream: &TcpStream) -> io::Result<()> {
    let planner = Planner::new().with_early_sleep(true);
    let mut reader = BufReader::new(stream);
    loop {
        let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = head.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()).last();
        let Some(length) = length else { return Ok(()) };
        let request: Value = serde_json::from_reader((&mut reader).take(MOST_BODY_BYTES.min(length)))?;
        let question = request["messages"].as_array().and_then(|turns| turns.last()?["content"].as_str());
        let goal = choose(&planner, request["model"].as_str().unwrap_or_default(), question.unwrap_or_default());
        let message = json!({ "content": json!({ "goal": goal }).to_string() });
        let body = json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }).to_string();
        stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    }
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", Args::parse().port))?;
    eprintln!("a planner, not a language model, is answering at http://{}", listener.local_addr()?);
    for stream in listener.incoming().flatten() {
        std::thread::spawn(move || serve(&stream).inspect_err(|error| eprintln!("a request failed: {error}")));
    }
    Ok(())
}
