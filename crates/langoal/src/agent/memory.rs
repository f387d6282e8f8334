//! The memory that an agent's training takes, known before it allocates.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

use super::Agent;
use crate::config::Config;
use crate::{Error, Result};

pub(crate) const GIB: f64 = (1u64 << 30) as f64;
/// The program, its text encoder and its environments.
const BASE_BYTES: f64 = 0.25 * GIB;
/// A stored image's share of its raw size. Crafter's frames take a sixth in random play, and more with more nights.
const IMAGE_SHARE: f64 = 0.35;
/// The stock operations keep this many times the fused kernels' activations.
const COMPOSED_FACTOR: f64 = 2.15;

impl Agent {
    /// Roughly the most bytes that training has in use at once.
    pub(crate) fn memory(&self) -> f64 {
        let Config { train, model, policy, replay, steps, .. } = &self.config;
        let space = self.space();
        let number = |size: usize| size as f64;
        let [deter, hidden, stoch] = [model.deter, model.hidden, model.stoch()].map(number);
        let pixels = space.image().map_or(0.0, |image| number(image.height * image.width));
        let image = space.image().map_or(0.0, |image| number(image.values()));
        let plain = number(space.codes() + 4 * space.dense());
        let logits: f64 =
            space.fields().iter().map(|(_, field)| number(field.values() * field.classes().unwrap_or(1))).sum();
        // A parameter has a value, two packed copies, two moments and a gradient, and is copied to be saved.
        // The weights that an overlapped rollout is played with have a value and a packed copy, and are saved too.
        let mut floats = if train.overlap { 12.0 } else { 9.0 } * number(self.parameters());
        let convolutions = 8.0 * pixels * number(model.conv_depth);
        let decision = plain + image + 6.0 * deter + 3.0 * stoch + 4.0 * number(policy.worker.bins + self.spec.actions);
        let learning =
            8.0 * number(policy.worker.hidden * policy.worker.layers) + if model.copy { convolutions } else { 0.0 };
        let rollout = number(train.envs) * number(train.rollout);
        if self.networks.policy.is_some() {
            floats +=
                rollout * (decision + if train.worker_real { learning / number(train.real.minibatches) } else { 0.0 });
        }
        let mut stored = 0.0;
        if self.networks.model.is_some() {
            let layers = number(model.decoder_layers + 2 * model.head_layers + 5);
            let row = 16.0 * deter + 4.0 * layers * hidden + 12.0 * stoch + 3.0 * logits + convolutions;
            let imagined = number(train.starts) * number(train.horizon) * (decision + learning);
            let sequence = number(train.length) * row;
            floats += if self.config.fused && is_on_cpu(&self.config) {
                (number(train.batch) * sequence).max(imagined)
            } else {
                // The stock operations take one shard at a time, and keep only its gradients.
                let gradients = number(train.batch.div_ceil(train.shard)) * number(self.parameters());
                (COMPOSED_FACTOR * number(train.batch.min(train.shard)) * sequence + gradients)
                    .max(COMPOSED_FACTOR * imagined)
            };
            let latents = 3.0 * (deter + 2.0 * number(model.latents)) / number(train.length);
            let step = number(size_of::<rssm::Transition>()) + plain + IMAGE_SHARE * image + latents;
            stored = ((*steps).min(replay.capacity) as f64).max(rollout) * step;
        }
        if self.networks.values.is_some() {
            let all = *steps as f64 * (2.0 * plain + IMAGE_SHARE * image + 32.0);
            stored += all.min(1e6 * f64::from(self.config.hindsight.values.capacity_mb));
        }
        BASE_BYTES + stored + 4.0 * floats
    }

    /// It is asked while the parameters are only counted.
    pub(crate) fn refuse_if_too_large(&self) -> Result<()> {
        let total = memory_limit().unwrap_or(0) as f64;
        let needed = self.memory();
        // A GPU holds most of this in its own memory, and says so itself if it cannot.
        let allowed = if is_on_cpu(&self.config) { total } else { 8.0 * total };
        Error::require(total == 0.0 || needed <= allowed, || {
            format!(
                "this config needs about {:.1} GiB of memory for {} parameters, their batches and the replay, and the \
             machine has {:.1} GiB; lower the sizes in [model] and [policy], train.batch or replay.capacity",
                needed / GIB,
                self.parameters(),
                total / GIB
            )
        })
    }
}

fn is_on_cpu(config: &Config) -> bool {
    config.device.trim().eq_ignore_ascii_case("cpu")
}

/// The machine's memory, or less if this process's control group has a limit, as under Slurm's `--mem`.
fn memory_limit() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(limits.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}
