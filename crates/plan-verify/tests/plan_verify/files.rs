//! Domain and state files.

use plan_verify::{Domain, DomainBuilder, Error, Goal, State};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::kitchen;

const TIDY: &str = r#"
items = ["egg", "frying_pan"]
[[goals]]
name = "make_omelette"
uses = { egg = 2 }
tools = ["frying_pan"]
"#;

fn load<T>(bytes: &[u8], read: impl Fn(&std::path::Path) -> Result<T, Error>) -> Result<T, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.txt");
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

/// The text as Windows editors and shells save it.
fn encodings(text: &str) -> [Vec<u8>; 3] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), marked.into()]
}

#[test]
fn a_domain_reads_back_from_its_own_toml() {
    let domain = kitchen();
    let again = Domain::from_toml(&domain.to_toml()).unwrap();
    assert_eq!((again.goals(), again.to_toml()), (domain.goals(), domain.to_toml()));
}

#[test]
fn a_domain_reads_the_same_however_it_is_saved_or_typed() {
    let loose =
        "Items = 'Egg, Frying Pan'\n[Goals]\nName = ' Make Omelette '\nUses = { EGG = '2' }\ntools = 'frying-pan'";
    let json = r#"{"items": ["ｅｇｇ", "frying pan"], "stations": null,
        "goals": [{"name": "make omelette", "uses": {"egg": 2.0}, "tools": {"frying_pan": 1}}]}"#;
    let tidy = Domain::from_toml(TIDY).unwrap().to_toml();
    for bytes in [TIDY, loose, json].into_iter().flat_map(encodings) {
        assert_eq!(load(&bytes, |path| Domain::load(path)).unwrap().to_toml(), tidy);
    }
}

#[test]
fn a_state_reads_the_same_however_it_is_saved_or_typed() {
    let tidy = State::new().with_item("egg", 2).with_nearby("stove").with_achieved("light_stove");
    for text in [
        &serde_json::to_string_pretty(&tidy).unwrap(),
        r#"{"Inventory": {" Eggs": "2", "oil": 0}, "nearby": "Stove", "achieved": {"Light Stove": 1, "buy eggs": 0}}"#,
        r#"{"inventory": ["egg", "egg"], "nearby": ["stove", "stoves"], "achieved": ["light-stove"]}"#,
    ] {
        for bytes in encodings(text) {
            assert_eq!(kitchen().resolve(&load(&bytes, |path| State::load(path)).unwrap()).unwrap(), tidy, "{text}");
        }
    }
    assert_eq!(State::from_json("{}").unwrap(), State::new());
}

#[test]
fn a_bad_domain_is_refused_with_its_cause() {
    let goals = |goals: &str| format!("items = ['egg']\ngoals = [{goals}]");
    for (text, message) in [
        (goals(""), "goals: expected at least one goal, found none"),
        (goals("{name = 'fry egg'}, {name = 'Fry_Egg'}"), r#"goals: "fry_egg" is given twice"#),
        (
            goals("{name = 'a b', synonyms = 'go'}, {name = 'c d', synonyms = 'Go'}"),
            r#"goals a_b and c_d: "Go" is given"#,
        ),
        (goals("{name = 'fry', uses = {eg = 1}}"), r#"goal fry: unknown item "eg" (did you mean "egg"?)"#),
        (goals("{name = 'fry', alternatives = [{near = 'stove'}]}"), r#"goal fry: unknown station "stove""#),
        (goals("{name = 'fry', after = 'heat'}"), r#"goal fry: unknown goal "heat""#),
        (goals("{name = 'fry', use = 'egg'}"), r#"goal fry: unknown key "use" (did you mean "uses"?)"#),
        (goals("{name = 'fry', uses = {egg = -1}}"), "goal fry: uses.egg: expected a whole number"),
        (goals("{name = 'fry', uses = {egg = 0}}"), "goal fry: expected a count of 1 or more for egg, found 0"),
        (goals("{name = 'fry', uses = {egg = 3}}") + "\nlimits.egg = 2", "expected at most 2 egg, its limit, found 3"),
        (goals("{name = 'fry'}") + "\nverbs.boil = 'simmer'", r#"verbs: unknown verb "boil""#),
        (goals("{uses = 'egg'}"), "goal 1: expected a name, found none"),
        (goals("{name = '?'}"), "expected a name with a letter or digit in it"),
        (goals("{name = 'fry', after = 'fry'}"), "cycle: fry -> fry"),
        (
            goals(
                "{name = 'w', after = 'x'}, {name = 'x', after = 'y'}, {name = 'y', after = 'z'}, {name = 'z', after = 'x'}",
            ),
            "cycle: x -> y -> z -> x",
        ),
        ("novelty = 1\nversion = 3".to_owned(), "version: expected 1 or 2, found 3"),
        (goals("{name = 'fry'}") + "\nversion = 1\nvitals.egg = 1", "version: expected 2 in a domain with vitals"),
        (goals("{name = 'fry'}") + "\nvitals.eg = 1", r#"vitals: unknown item "eg""#),
        (goals("{name = 'fry'}") + "\nthreats = 'fox'", r#"threats: unknown station "fox""#),
        ("name = 'x'\nitems = [egg]".to_owned(), "at line 2"),
    ] {
        let error = Domain::from_toml(&text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_long_cycle_is_named_by_its_ends() {
    let goal = |i: usize| Goal::new(&format!("job{i}")).after(&format!("job{}", (i + 1) % 2_000));
    let error = (0..2_000).map(goal).fold(Domain::builder("ring"), DomainBuilder::goal).build().unwrap_err();
    assert_eq!(
        error.to_string(),
        "goals wait for each other in a cycle: job0 -> job1 -> job2 -> job3 -> (1993 more) -> job1997 -> job1998 -> \
         job1999 -> job0"
    );
}

#[test]
fn a_bad_state_is_refused_with_its_cause() {
    for (text, message) in [
        (r#"{"inventory": {"egg": 1, "egg": 2}}"#, r#"inventory: "egg" is given twice"#),
        (r#"{"inventory": {"egg": 1, "eggs": 2}}"#, r#"inventory: "egg" is given twice"#),
        (r#"{"inventory": {"egg": 1.5}}"#, "inventory.egg: expected a whole number from 0 to 4294967295, found 1.5"),
        (r#"{"inventory": {"buter": 1}}"#, r#"inventory: unknown item "buter" (did you mean "butter"?)"#),
        (r#"{"nearby": ["sink"]}"#, r#"nearby: unknown name "sink""#),
        (r#"{"achieved": ["fly"]}"#, r#"achieved: unknown goal "fly""#),
        (r#"{"near": []}"#, r#"state: unknown key "near" (did you mean "nearby"?)"#),
        ("{\n\"nearby\": / }", "at line 2"),
        ("[1]", "state: expected a table, found a list"),
        (&"[".repeat(100_000), "not valid JSON"),
    ] {
        let error = State::from_json(text).and_then(|state| kitchen().resolve(&state)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_unreadable_file_is_named() {
    for (bytes, message) in [
        (&b"{\n\xe9}"[..], "not UTF-8"),
        (b"{\0}\0", "not valid JSON"),
        (b"\xff\xfe{\0}", "not UTF-16LE"),
        (&vec![b' '; 5 << 20], "more than 4194304 bytes"),
    ] {
        let error = load(bytes, |path| State::load(path)).unwrap_err().to_string();
        assert!(error.contains("saved.txt") && error.contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_domain_is_refused_or_reads_back(at in any::<prop::sample::Index>(), cut in 0..6usize, junk in ".{0,3}") {
        let mut text = kitchen().to_toml();
        let at = at.index(text.len() - cut);
        text.replace_range(at..at + cut, &junk);
        if let Ok(domain) = Domain::from_toml(&text) {
            let again = Domain::from_toml(&domain.to_toml()).unwrap();
            prop_assert_eq!(again.goals(), domain.goals());
        }
    }
}
