use std::fs;
use std::path::Path;
use std::sync::{Arc, Barrier};

use lang_guide::{AnswerCache, Cached, ChatModel, Conversation, Error, OpenAi, Ranking, Reply, Result, Usage};
use serde_json::json;

use crate::mock::{Mock, Response};
use crate::openai::{config, question};

/// Answers with its own mood and the question, after waiting for its fellows.
struct Moody(&'static str, Arc<Barrier>);

impl ChatModel for Moody {
    fn identity(&self) -> String {
        "moody".into()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>> {
        self.1.wait();
        let reply =
            |asked: &Conversation| Reply::new(format!("{} {}", self.0, asked.turns[0].content), Usage::call(5, 2));
        conversations.iter().map(reply).map(Ok).collect()
    }

    fn rank(&mut self, _: &Conversation, options: &[&str]) -> Result<Ranking> {
        Ok(Ranking::new(options.iter().map(|option| -0.1 * option.len() as f64).collect(), Usage::call(5, 2)))
    }
}

fn open(path: &Path, mood: &'static str) -> Cached {
    Cached::new(Box::new(Moody(mood, Arc::new(Barrier::new(1)))), AnswerCache::open(path).unwrap())
}

/// Each answer, and the calls that it took.
fn ask(model: &mut Cached, texts: &[&str]) -> Vec<(String, u64)> {
    let replies = model.complete(&texts.iter().copied().map(question).collect::<Vec<_>>());
    replies.into_iter().map(Result::unwrap).map(|reply| (reply.text, reply.usage.calls)).collect()
}

#[test]
fn a_question_is_paid_for_once_in_a_batch_and_across_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/answers.jsonl");
    assert_eq!(ask(&mut open(&path, "glad"), &["a", "a"]), [("glad a".into(), 1), ("glad a".into(), 0)]);
    assert_eq!(ask(&mut open(&path, "sad"), &["b", "a"]), [("sad b".into(), 1), ("glad a".into(), 0)]);
}

#[test]
fn a_replay_needs_no_model_and_knows_only_its_own_questions() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("answers.jsonl");
    ask(&mut open(&path, "glad"), &["a"]);
    let ranking = open(&path, "glad").rank(&question("a"), &["long", "x"]).unwrap();
    let replay = |identity| Cached::replay(identity, AnswerCache::open_read_only(&path).unwrap());

    assert_eq!(ask(&mut replay("moody"), &["a"]), [("glad a".into(), 0)]);
    let replayed = replay("moody").rank(&question("a"), &["long", "x"]).unwrap();
    assert_eq!((&replayed.scores, replayed.order(), replayed.usage.calls), (&ranking.scores, vec![1, 0], 0));
    for (identity, asked) in
        [("moody", question("b")), ("other", question("a")), ("moody", Conversation::new(vec![], "a"))]
    {
        assert!(matches!(replay(identity).complete(&[asked])[0], Err(Error::NotCached { .. })));
    }
    assert!(replay("moody").rank(&question("a"), &["long", "y"]).is_err());
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_lines_and_takes_new_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("answers.jsonl");
    ask(&mut open(&path, "glad"), &["a", "é"]);
    let whole = fs::read(&path).unwrap();
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let lines = whole[..=length].iter().filter(|&&byte| byte == b'\n').count();
        ask(&mut open(&path, "sad"), &["c"]);
        assert_eq!(AnswerCache::open_read_only(&path).unwrap().len(), lines.max(1), "cut at {length}");
    }
}

#[test]
fn writers_that_race_agree_on_the_first_answer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("answers.jsonl");
    // Each has its own open file, which locks as another process would. All three miss before any writes.
    let barrier = Arc::new(Barrier::new(3));
    let run = |mood| {
        let mut model = Cached::new(Box::new(Moody(mood, barrier.clone())), AnswerCache::open(&path).unwrap());
        (0..20).map(|i| ask(&mut model, &[&i.to_string(), &format!("{mood}{i}")]).remove(0).0).collect::<Vec<_>>()
    };
    let seen = std::thread::scope(|scope| {
        ["x", "y", "z"].map(|mood| scope.spawn(move || run(mood))).map(|run| run.join().unwrap())
    });
    assert!(seen[0] == seen[1] && seen[1] == seen[2]);
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 1 + 20 + 60);
    assert_eq!(AnswerCache::open(&path).unwrap().len(), 80);
}

#[test]
fn another_kind_of_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes");
    for (text, reason) in
        [("my notes", "other kind"), ("{\"format\":\"lang-guide answers\",\"version\":2}\n", "version 2")]
    {
        fs::write(&path, text).unwrap();
        let error = AnswerCache::open(&path).err().unwrap();
        assert!(error.is_input() && error.to_string().contains(reason), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    assert!(AnswerCache::open(folder.path()).is_err() && AnswerCache::open_read_only(folder.path()).is_err());
}

#[test]
fn a_failure_is_not_stored_and_the_answers_beside_it_are() {
    let cut = Response::json(200, json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}));
    let server = Mock::script(vec![cut, Response::answer("eat cow"), Response::answer("wake up")]);
    let mut config = config(&server.url);
    config.concurrency = 1;
    let mut model = Cached::new(Box::new(OpenAi::with_key(config, None).unwrap()), AnswerCache::in_memory());
    assert!(matches!(model.complete(&["a", "b"].map(question))[..], [Err(Error::Truncated { .. }), Ok(_)]));
    assert_eq!(ask(&mut model, &["a", "b"]), [("wake up".into(), 1), ("eat cow".into(), 0)]);
}
