use lang_guide::{ChatModel, OpenAi, url_without_secrets};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::mock::{Mock, Response};
use crate::openai::{config, question};

#[test]
fn a_url_keeps_its_place_and_its_version_and_nothing_else() {
    for (url, public) in [
        ("http://localhost:8080/v1", "http://localhost:8080/v1"),
        ("http://[::1]:8080/run/@cf/model", "http://[::1]:8080/run/@cf/model"),
        ("https://h/v1?api-version=2024-10-21", "https://h/v1?api-version=2024-10-21"),
        ("https://h/v1?sig=a@b&Api_Version=7&token#more", "https://h/v1?Api_Version=7"),
        ("https://h/v1?api-version=7?key=abc", "https://h/v1?api-version=7"),
        ("https://h/v1&key=abc", "https://h/v1"),
        ("https://me:p@ss@h:1/v1", "https://h:1/v1"),
        ("https://me:pa#s/s@h/v1?key=abc", "https://h/v1"),
        ("me:pass@h/v1?next=https://abc", "h/v1"),
    ] {
        assert_eq!(url_without_secrets(url), public);
    }
}

#[test]
fn a_secret_that_the_server_echoes_is_hidden_however_it_is_escaped() {
    for echo in ["Opensesame%2F12345678", "Opensesame/12345678", "OPENSESAME\\/12345678", "Opensesame&#47;12345678"] {
        for status in [200, 401, 500] {
            let server = Mock::start(move |request| Response::status(status, format!("{} {echo}", request.path)));
            let url = format!("{}/v1?api-version=7&code=Opensesame%2F12345678&pin=42", server.url);
            let error = OpenAi::with_key(config(&url), None).unwrap().complete(&[question("?")]).remove(0).unwrap_err();
            let shown = format!("{error} {error:?}").to_lowercase();
            assert!(shown.contains("api-version=7"), "{shown}");
            assert!(["opensesame", "12345678", "pin=42"].iter().all(|secret| !shown.contains(secret)), "{shown}");
        }
    }
    let server = Mock::start(|request| Response::answer(&request.path));
    let mut client = OpenAi::with_key(config(&format!("{}?code=Opensesame", server.url)), None).unwrap();
    assert_eq!(client.complete(&[question("?")]).remove(0).unwrap().text, "/v1/chat/completions?code=[key]");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_parameter_survives_in_any_url(start in "[a-zé:/@.0-9\\[\\]]{0,20}", name in "[a-u_-]{1,9}") {
        let url = format!("{start}?{name}=SECRET");
        prop_assert!(!url_without_secrets(&url).contains("SECRET"));
    }
}
