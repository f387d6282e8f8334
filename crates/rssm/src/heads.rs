//! What is read from a state besides the observation: reward, continuation and language.

use candle_core::{DType, Tensor};
use fused_nn::{Categorical, Codes, Linear, Mlp, Noise, Params, Pass, TwoHot, to_vec};

use crate::{Error, Result, RssmConfig};

/// The language that a model predicts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Language {
    /// `[captions, width]`: the unit embeddings of the known captions, which are also the known goals.
    pub captions: Tensor,
    pub(crate) recall: usize,
}

impl Language {
    /// Language with these `captions` and no recall.
    pub fn new(captions: Tensor) -> Self {
        Self { captions, recall: 0 }
    }

    /// Makes a [`Belief`](crate::Belief) recall which of the first `events` captions, up to 64, v_inv has named in the
    /// episode. The heads' context is then [`WorldModel::context`](crate::WorldModel::context).
    pub fn with_recall(self, events: usize) -> Self {
        Self { recall: events, ..self }
    }
}

/// What the model expects on arriving at each of some states.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcomes {
    /// The reward.
    pub rewards: Vec<f32>,
    /// The probability that the episode goes on.
    pub continues: Vec<f32>,
}

/// v and v_inv.
pub(crate) struct LanguageHeads {
    pub captions: Tensor,
    regress: bool,
    goal: Linear,
    reached: Mlp,
    distribution: Categorical,
    codes: Codes,
}

impl LanguageHeads {
    fn new(params: &Params, config: &RssmConfig, language: &Language) -> Result<Self> {
        let (count, width) = language.captions.dims2()?;
        let outputs = if config.regress_language { width } else { count };
        let scope = params.scope("reached");
        let inputs = 2 * config.deter + config.stoch();
        // Half the usual width is enough to name one event, and a pair of states is a costly input.
        let reached = Mlp::new(&scope, inputs, config.hidden.div_ceil(2), config.head_layers)?;
        Ok(Self {
            captions: language.captions.clone(),
            regress: config.regress_language,
            goal: Linear::scaled(&params.scope("goal"), config.hidden, outputs, 0.1)?,
            reached: reached.with_output(&scope, outputs, 0.1)?,
            distribution: Categorical::new(count, 0.0, params.backend())?,
            codes: Codes::new(vec![1.0], count, None, params.backend())?,
        })
    }

    /// A goal's embedding: drawn from the classifier, or the regression at unit length.
    pub fn goal(&self, hidden: &Tensor, noise: &Noise, pass: &Pass) -> Result<Tensor> {
        let output = self.goal.forward(hidden, pass)?;
        if self.regress {
            return unit(&output);
        }
        let drawn = self.distribution.sample(&self.distribution.probs(&output, pass)?, noise, pass)?;
        Ok(self.captions.index_select(&drawn.argmax(1)?, 0)?)
    }

    pub fn reached(&self, pair: &Tensor, pass: &Pass) -> Result<Tensor> {
        let output = self.reached.forward(pair, pass)?;
        if self.regress { unit(&output) } else { self.distribution.probs(&output, pass) }
    }

    pub fn goal_loss(&self, hidden: &Tensor, goals: &Tensor, pass: &Pass) -> Result<Tensor> {
        let output = self.goal.forward(hidden, pass)?;
        if self.regress {
            return pass.squared_error(&output, goals);
        }
        // A goal in free text counts as the known one nearest to it.
        let nearest = pass.project(goals, &self.captions)?.argmax_keepdim(1)?.to_dtype(DType::U8)?;
        self.codes.loss(&output, None, &nearest, pass)
    }

    pub fn reached_loss(&self, pair: &Tensor, captions: &Tensor, pass: &Pass) -> Result<Tensor> {
        let output = self.reached.forward(pair, pass)?;
        if self.regress && captions.dtype() == DType::F32 {
            return pass.squared_error(&output, captions);
        }
        if self.regress {
            let rows = captions.flatten_all()?.to_dtype(DType::U32)?;
            return pass.squared_error(&output, &self.captions.index_select(&rows, 0)?);
        }
        self.codes.loss(&output, None, captions, pass)
    }
}

fn unit(x: &Tensor) -> Result<Tensor> {
    Ok(x.broadcast_div(&(x.sqr()?.sum_keepdim(1)? + 1e-12)?.sqrt()?)?)
}

pub(crate) struct Heads {
    trunk: Mlp,
    reward: Linear,
    pub bins: TwoHot,
    /// Two logits: the episode goes on, or ends.
    terminal: Linear,
    continue_distribution: Categorical,
    continue_codes: Codes,
    pub language: Option<LanguageHeads>,
}

impl Heads {
    pub fn new(params: &Params, config: &RssmConfig, language: Option<&Language>) -> Result<Self> {
        let recall = language.map_or(0, |language| language.recall);
        // The context is the recall and the count of new events.
        let inputs = config.deter + config.stoch() + recall + usize::from(recall > 0);
        Ok(Self {
            trunk: Mlp::new(params, inputs, config.hidden, config.head_layers)?,
            reward: Linear::scaled(&params.scope("reward"), config.hidden, config.bins, 0.0)?,
            bins: TwoHot::new(config.bins, config.bin_range, params.backend())?,
            terminal: Linear::scaled(&params.scope("terminal"), config.hidden, 2, 0.1)?,
            continue_distribution: Categorical::new(2, 0.0, params.backend())?,
            continue_codes: Codes::new(vec![1.0], 2, None, params.backend())?,
            language: language.map(|language| LanguageHeads::new(params, config, language)).transpose()?,
        })
    }

    pub fn language(&self) -> Result<&LanguageHeads> {
        self.language.as_ref().ok_or_else(|| Error::Setting("this world model was built without language".into()))
    }

    pub fn hidden(&self, features: &Tensor, context: Option<&Tensor>, pass: &Pass) -> Result<Tensor> {
        self.trunk.forward(&pass.concat(&[features].into_iter().chain(context).collect::<Vec<_>>())?, pass)
    }

    pub fn outcomes(&self, hidden: &Tensor, pass: &Pass) -> Result<Outcomes> {
        let ends = to_vec::<f32>(&self.continue_distribution.probs(&self.terminal.forward(hidden, pass)?, pass)?)?;
        let rewards = self.bins.means(&self.reward.forward(hidden, pass)?)?;
        Ok(Outcomes { rewards, continues: ends.into_iter().step_by(2).collect() })
    }

    pub fn reward_loss(&self, hidden: &Tensor, rewards: &[f32], pass: &Pass) -> Result<Tensor> {
        let rows = rewards.len();
        let known: Vec<f32> = rewards.iter().map(|&reward| if reward.is_nan() { 0.0 } else { reward }).collect();
        let loss =
            self.bins.cross_entropy(&self.reward.forward(hidden, pass)?, &self.bins.targets(&known, rows)?, pass)?;
        if !rewards.iter().any(|reward| reward.is_nan()) {
            return Ok(loss);
        }
        Ok((loss * pass.backend().matrix(rewards.iter().map(|reward| f32::from(!reward.is_nan())).collect(), rows)?)?)
    }

    pub fn continue_loss(&self, hidden: &Tensor, terminal: &[bool], pass: &Pass) -> Result<Tensor> {
        let flags = pass.backend().matrix(terminal.iter().map(|&flag| u8::from(flag)).collect(), terminal.len())?;
        self.continue_codes.loss(&self.terminal.forward(hidden, pass)?, None, &flags, pass)
    }
}
