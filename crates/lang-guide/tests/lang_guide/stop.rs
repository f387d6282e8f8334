use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lang_guide::{AnswerCache, Cached, ChatModel, Error, OpenAi};

use crate::mock::{Mock, Response};
use crate::openai::{config, question};

/// Asks "a", which is answered, then "b", which raises the flag and meets `trouble`, then "c".
fn stopped_by(trouble: fn() -> Response) {
    let flag = Arc::new(AtomicBool::new(false));
    let raiser = flag.clone();
    let server = Mock::start(move |request| {
        if request.index != 1 {
            return Response::answer(request.question());
        }
        raiser.store(true, Ordering::Relaxed);
        trouble()
    });
    let mut config = config(&server.url);
    config.concurrency = 1;
    let mut model = Cached::new(Box::new(OpenAi::with_key(config, None).unwrap()), AnswerCache::in_memory());
    model.stop_on(flag.clone());

    let questions = ["a", "b", "c"].map(question);
    let replies = model.complete(&questions);
    assert!(matches!(replies[..], [Ok(_), Err(Error::Stopped), Err(Error::Stopped)]), "{replies:?}");
    assert_eq!(server.requests().len(), 2);

    flag.store(false, Ordering::Relaxed);
    let texts: Vec<String> = model.complete(&questions).into_iter().map(|reply| reply.unwrap().text).collect();
    assert_eq!(texts, ["a", "b", "c"]);
    assert_eq!(server.requests().len(), 4, "the first answer is paid for once");
}

#[test]
fn a_stop_ends_a_stalled_request_and_keeps_the_answers_so_far() {
    stopped_by(|| {
        loop {
            std::thread::park();
        }
    });
}

#[test]
fn a_stop_ends_the_wait_for_a_retry() {
    stopped_by(|| Response::status(429, "").header("retry-after", "290"));
}
