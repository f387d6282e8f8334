//! What an agent knows of its task besides its weights: the words, the rules, and what follows from them.

mod goal;
mod precedence;
mod skill;
mod things;

use std::sync::Arc;

use lang_guide::{TextEncoder, Vocabulary};
use plan_verify::{Domain, Name, State, Verifier};

use crate::task::Spec;
use crate::{Error, Result};
pub use goal::Goal;
pub(crate) use precedence::Precedence;
pub(crate) use skill::Skill;
pub(crate) use things::Things;

/// The most objects that an agent keeps paths to.
const MOST_OBJECTS: usize = 256;
/// An agent that learns its rules keeps paths to at least so many. Those that the spec does not name are the first
/// things that its scenes do.
const LEARNED_OBJECTS: usize = 24;

/// The networks' shapes depend on the words here and never on the rules, which can [change](Self::set_rules).
#[derive(Clone)]
pub(crate) struct Knowledge {
    deeds: Vec<Name>,
    /// The things that have a slot among a grounded policy's inputs.
    pub objects: Vec<String>,
    /// For a guided agent: the captions, and every goal that it has met.
    pub vocabulary: Option<Vocabulary>,
    /// For a task with a domain. The guide shares them.
    rules: Option<Verifier>,
    /// For an agent that learns its rules: the synonyms that orders are read with.
    pub wording: Option<Arc<Domain>>,
    /// One for each deed.
    pub skills: Vec<Skill>,
    pub things: Things,
    pub precedence: Precedence,
}

impl Knowledge {
    /// What is known before any play.
    pub fn new(spec: &Spec, vocabulary: Option<Vocabulary>, rules: Option<Verifier>) -> Self {
        let mut objects: Vec<&str> = spec.objects.iter().map(String::as_str).collect();
        if objects.is_empty() {
            objects.extend(rules.iter().flat_map(|rules| rules.domain().stations()));
        }
        let objects: Vec<String> =
            objects.into_iter().take(MOST_OBJECTS).map(|object| Name::new(object).as_str().into()).collect();
        let skills = Skill::of_deeds(spec, rules.as_ref(), &objects);
        Self {
            deeds: spec.deeds.iter().map(|deed| Name::new(deed)).collect(),
            objects,
            vocabulary,
            rules,
            wording: None,
            things: Things::default(),
            precedence: Precedence::default(),
            skills,
        }
    }

    /// This knowledge for an agent that is to learn its rules.
    pub fn for_learning(mut self, spec: &Spec, wording: Option<Domain>) -> Self {
        self.objects.truncate(spec.objects.len());
        self.objects.resize(self.objects.len().max(LEARNED_OBJECTS), String::new());
        self.skills = Skill::of_deeds(spec, None, &self.objects);
        Self { wording: wording.map(Arc::new), ..self }
    }

    /// This knowledge with the `objects` and the `skills` that an agent has stored.
    pub fn with_stored(self, spec: &Spec, objects: &[String], skills: Vec<Skill>) -> Result<Self> {
        let fits = skills.iter().all(|skill| skill.fits(objects.len(), spec.actions));
        Error::require(fits && skills.len() == spec.deeds.len(), || "its goals do not fit its terrain".into())?;
        Ok(Self { objects: objects.into(), skills, ..self })
    }

    pub fn rules(&self) -> Option<&Verifier> {
        self.rules.as_ref()
    }

    pub fn domain(&self) -> Option<&Domain> {
        self.rules().map(Verifier::domain)
    }

    /// Replaces the rules. What play has shown of each deed's action is kept.
    pub fn set_rules(&mut self, spec: &Spec, rules: Verifier) {
        let skills = Skill::of_deeds(spec, Some(&rules), &self.objects);
        for (old, new) in self.skills.iter_mut().zip(skills) {
            *old = Skill { by_action: std::mem::take(&mut old.by_action), ..new };
        }
        self.rules = Some(rules);
    }

    /// Learns that `action` brought about `deeds`.
    pub fn note_deeds(&mut self, deeds: &[usize], action: usize) {
        for &deed in deeds {
            if let Some(skill) = self.skills.get_mut(deed) {
                *skill.by_action.entry(action).or_default() += 1;
            }
        }
    }

    /// The deed that `text` names, however it is spelt.
    pub fn deed(&self, text: &str) -> Option<usize> {
        let name = Name::new(text);
        self.deeds.iter().position(|deed| *deed == name)
    }

    /// A warning if some of the domain's goals are no deeds.
    pub fn unreported_goals(&self) -> Option<String> {
        let goals = self.domain()?.goals().iter().map(|goal| goal.name.as_str());
        let missing: Vec<&str> = goals.filter(|goal| self.deed(goal).is_none()).collect();
        (!missing.is_empty()).then(|| {
            format!(
                "the environment has no deed for these goals, so they are never reached: {:.300}",
                missing.join(", ")
            )
        })
    }

    /// The goal that a guide has worded as `text`. One that was never met needs the `encoder`.
    pub fn goal(&mut self, text: &str, encoder: Option<&dyn TextEncoder>) -> Result<Goal> {
        let deed = self.deed(text);
        let vocabulary = self.vocabulary.as_mut();
        let vocabulary = vocabulary.ok_or_else(|| Error::Config("an unguided agent follows no goals".into()))?;
        let id = match (vocabulary.find(text).or(deed.map(|deed| deed as u16)), encoder) {
            (Some(id), _) => id,
            (None, Some(encoder)) => vocabulary.intern(text, encoder)?,
            (None, None) => {
                return Err(Error::Config(format!("the goal {text:.80?} is new, and needs a text encoder")));
            }
        };
        let deed = Some(usize::from(vocabulary.class(id))).filter(|&caption| caption < self.deeds.len());
        let (verb, object) = Name::new(vocabulary.text(id)).verb_and_object();
        Ok(Goal { verb, object, count: 1, id, deed })
    }

    /// The goal that a user's order asks for. With rules, the verifier reads what the agent has not met before.
    pub fn order(&mut self, order: &str, encoder: Option<&dyn TextEncoder>) -> Result<Goal> {
        let Some(rules) = self.reader_of(order) else { return self.goal(&order.replace('_', " "), encoder) };
        let refusal = |reason| Error::Config(format!("the order {order:.80?} is refused: {reason}"));
        let phrase = rules.recognise(order).map_err(refusal)?.phrase();
        let count = rules.check(order, &State::new()).times;
        Ok(Goal { count, ..self.goal(&phrase, encoder)? })
    }

    /// The rules with all their words, unless `order` is a goal that the agent has met before.
    pub fn reader_of(&self, order: &str) -> Option<Verifier> {
        let is_known = self.vocabulary.as_ref().is_some_and(|own| own.find(&order.replace('_', " ")).is_some());
        let rules = self.rules.as_ref().filter(|_| !is_known)?;
        let worded = self.wording.as_ref().and_then(|words| rules.domain().with_words_of(words).ok());
        Some(worded.map_or_else(|| rules.clone(), Verifier::new))
    }

    /// An order that is a whole mission, which no one deed achieves.
    pub fn mission(&mut self, text: &str) -> Result<Goal> {
        self.vocabulary.iter_mut().for_each(|vocabulary| _ = vocabulary.alias(text, vocabulary.nothing()));
        Ok(Goal { deed: None, ..self.goal(text, None)? })
    }

    /// The caption that the goal `id` counts as: the nearest one if their cosine is above `threshold`, or else none.
    pub fn caption_of(&self, id: u16, threshold: f32) -> u16 {
        let Some(vocabulary) = &self.vocabulary else { return id };
        let class = vocabulary.class(id);
        if class == id || vocabulary.reward(id, class, threshold) > 0.0 { class } else { vocabulary.nothing() }
    }
}
