//! The words that a model is asked in, as Jinja templates.

use std::collections::BTreeMap;

use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use plan_verify::{Domain, Goal};
use serde::{Deserialize, Serialize};

use super::cues::Hint;
use super::wording::PromptScene;
use super::{GuideConfig, GuideError, GuideKind};
use crate::error::excerpt;
use crate::{Conversation, Message, jinja};

/// The most bytes of a template, and of what it renders.
const MAX_BYTES: usize = 256 * 1024;

/// The Jinja templates of a model's prompts. One that is not set is the default.
///
/// All three can read:
///
/// | variable | is |
/// |---|---|
/// | `setting`, `goals` | the task's description, and all its goals |
/// | `count`, `structured` | how many goals to ask for, and whether in JSON |
/// | `offering` | whether a server chooses. The question then ends with the options, and with how to reply |
/// | `mission` | the scene's free text |
/// | `vitals`, `status` | the names of the vitals, and what is said of them |
/// | `inventory`, `nearby`, `achieved`, `unreached` | lists of phrases |
/// | `feasible` | the goals that the verifier would accept, which gives the answer away |
///
/// A correction can also read:
///
/// | variable | is |
/// |---|---|
/// | `round`, `cues` | the number of the correction, from 1, and the setting `cues` |
/// | `rejected` | each rejected proposal's `goal` and `reason` |
/// | `offered`, `offer` | goals to suggest, and whether they are `possible`, `missing` or just `other` ones |
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prompts {
    /// The standing instructions. If they render as nothing, there is no system turn.
    pub system: Option<String>,
    /// The first question about a scene.
    pub question: Option<String>,
    /// The question after a rejection. It replaces the first, as small models repeat whatever they have just said.
    pub correction: Option<String>,
}

impl Prompts {
    /// The name and the text of each template, with the defaults filled in.
    pub fn templates(&self) -> [(&'static str, &str); 3] {
        [
            ("system", self.system.as_deref().unwrap_or(include_str!("system.jinja"))),
            ("question", self.question.as_deref().unwrap_or(include_str!("question.jinja"))),
            ("correction", self.correction.as_deref().unwrap_or(include_str!("correction.jinja"))),
        ]
    }

    /// Whether all three say what the defaults say.
    pub(super) fn are_default(&self) -> bool {
        let default = Self::default();
        self.templates().iter().zip(default.templates()).all(|(own, default)| own.1.trim() == default.1.trim())
    }
}

type Variables = BTreeMap<&'static str, Value>;

/// A task's templates, ready to render.
pub(super) struct Prompter {
    environment: Environment<'static>,
    /// The variables that are the same for every scene.
    task: Variables,
    count: usize,
    is_offering: bool,
}

impl Prompter {
    /// Compiles the templates, and refuses a variable, a filter or a test that does not exist.
    pub fn new(config: &GuideConfig, setting: &str, goals: &[Goal]) -> Result<Self, GuideError> {
        let is_offering = config.choose && config.kind != GuideKind::Local;
        let task = Variables::from([
            ("offering", is_offering.into()),
            ("setting", setting.into()),
            ("goals", goals.iter().map(Goal::phrase).collect()),
            ("count", config.goals.into()),
            ("structured", config.structured.into()),
        ]);
        let mut environment = jinja::environment().map_err(|error| GuideError::Config(error.to_string()))?;
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        for (name, source) in config.prompts.templates() {
            if source.len() > MAX_BYTES {
                return Err(fault(name, None, &format!("it has more than {MAX_BYTES} bytes")));
            }
            // A file that was saved on Windows must ask the same questions.
            let source = source.replace("\r\n", "\n");
            environment.add_template_owned(name, jinja::guarded(&source)).map_err(|error| jinja_fault(name, &error))?;
            if let Some((line, problem)) = jinja::unknown_callee(&environment, &source) {
                return Err(fault(name, Some(line), &problem));
            }
        }
        let prompter = Self { environment, task, count: config.goals, is_offering };
        for (name, source) in config.prompts.templates() {
            prompter.check_variables(name, source)?;
            prompter.dry_run(name, goals)?;
        }
        Ok(prompter)
    }

    /// Renders a template for a scene that has some of everything, to find the faults that no scene could avoid.
    fn dry_run(&self, name: &str, goals: &[Goal]) -> Result<(), GuideError> {
        let phrases: Value = goals.iter().cycle().take(3).map(Goal::phrase).collect();
        let view = PromptScene { mission: "Win.".into(), ..PromptScene::default() };
        let mut variables = self.variables(&view, Some(&Hint::default()));
        variables.extend(view.lists().map(|(list, _)| (list, phrases.clone())));
        let is_certain = |error: &minijinja::Error| {
            use ErrorKind::{MissingArgument, OutOfFuel, TooManyArguments, UnknownFilter, UnknownMethod, UnknownTest};
            matches!(
                error.kind(),
                MissingArgument | OutOfFuel | TooManyArguments | UnknownFilter | UnknownMethod | UnknownTest
            )
        };
        let text = self.environment.get_template(name).and_then(|template| template.render(Value::from(variables)));
        text.err().filter(is_certain).map_or(Ok(()), |error| Err(jinja_fault(name, &error)))
    }

    fn check_variables(&self, name: &str, source: &str) -> Result<(), GuideError> {
        let hint = (name == "correction").then(Hint::default);
        let known = self.variables(&PromptScene::default(), hint.as_ref());
        let is_known =
            |word: &str| known.contains_key(word) || self.environment.globals().any(|global| global.0 == word);
        let template = self.environment.get_template(name).map_err(|error| jinja_fault(name, &error))?;
        let Some(unknown) = template.undeclared_variables(false).into_iter().filter(|word| !is_known(word)).min()
        else {
            return Ok(());
        };
        let names_it = |line: &str| {
            let code = line.find('{').map_or("", |start| &line[start..]);
            code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == unknown)
        };
        let line =
            source.lines().position(names_it).or_else(|| source.lines().position(|line| line.contains(&unknown)));
        let known: Vec<&str> = known.into_keys().collect();
        Err(fault(
            name,
            line.map(|line| line + 1),
            &format!("there is no variable `{unknown}`, only {}", known.join(", ")),
        ))
    }

    /// What a reply in one line starts with.
    pub fn reply_start(&self) -> &'static str {
        if self.count > 1 { "Goals:" } else { "Goal:" }
    }

    /// The `response_format` that holds a server to a list of the domain's goals.
    pub fn response_format(&self, domain: &Domain) -> serde_json::Value {
        let names: Vec<String> = domain.goals().iter().map(Goal::phrase).collect();
        crate::openai::goals_format(&names, self.count)
    }

    /// The first question about a scene or, with a hint, a correction.
    pub fn ask(&self, view: &PromptScene, hint: Option<&Hint>) -> Result<Conversation, GuideError> {
        let system = self.render("system", view, None)?;
        let preamble = Vec::from_iter((!system.is_empty()).then(|| Message::system(system)));
        let name = if hint.is_some() { "correction" } else { "question" };
        Ok(Conversation::new(preamble, self.render(name, view, hint)?))
    }

    /// Ends the question with `options` and holds the answer to them, if a server chooses.
    pub fn offer(&self, conversation: &mut Conversation, options: &[impl AsRef<str>]) {
        if self.is_offering {
            conversation.offer(options.iter().map(|option| option.as_ref().to_owned()).collect(), self.count > 1);
        }
    }

    fn render(&self, name: &str, view: &PromptScene, hint: Option<&Hint>) -> Result<String, GuideError> {
        let variables = Value::from(self.variables(view, hint));
        let text = self.environment.get_template(name).and_then(|template| template.render(variables));
        match text.map_err(|error| jinja_fault(name, &error))?.trim() {
            text if text.len() > MAX_BYTES => {
                Err(fault(name, None, &format!("it renders more than {MAX_BYTES} bytes")))
            }
            text => Ok(text.to_owned()),
        }
    }

    fn variables(&self, view: &PromptScene, hint: Option<&Hint>) -> Variables {
        let mut variables = self.task.clone();
        variables.insert("mission", view.mission.as_str().into());
        variables.extend(view.lists().map(|(name, phrases)| (name, phrases.iter().cloned().collect())));
        if let Some(hint) = hint {
            let proposal = |(goal, reason): &(String, String)| {
                Value::from(BTreeMap::from([("goal", goal.clone()), ("reason", reason.clone())]))
            };
            variables.extend([
                ("round", hint.round.into()),
                ("cues", hint.cues.to_string().into()),
                ("rejected", hint.rejected.iter().map(proposal).collect()),
                ("offer", hint.offer.into()),
                ("offered", hint.offered.iter().cloned().collect()),
            ]);
        }
        variables
    }
}

fn jinja_fault(name: &str, error: &minijinja::Error) -> GuideError {
    if error.kind() == ErrorKind::OutOfFuel {
        let problem = format!("it passes the limit of {} operations, each 64 bytes counting as one", jinja::FUEL);
        return fault(name, error.line(), &problem);
    }
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    fault(name, error.line(), &format!("{}{detail}", error.kind()))
}

fn fault(name: &str, line: Option<usize>, problem: &str) -> GuideError {
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    GuideError::Config(format!("guide.prompts.{name}{line}: {}", excerpt(problem)))
}
