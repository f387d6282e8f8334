//! Training layers of candle-nn together with ours, under either's optimizer.

use candle_core::backprop::GradStore;
use candle_core::{DType, Device, Shape, Tensor};
use candle_nn::var_builder::{SimpleBackend, VarBuilder};

use crate::{Grads, Init, Params, Result, optimizer};

impl Params {
    /// Builds candle-nn's layers in this scope, so that they are seeded, saved and optimised like ours.
    ///
    /// A random first value is normal, with the deviation of the distribution that the layer asks for.
    pub fn var_builder(&self) -> VarBuilder<'static> {
        VarBuilder::from_backend(Box::new(self.clone()), DType::F32, self.backend().device().clone())
    }

    fn find(&self, name: &str) -> Option<Tensor> {
        let name = format!("{}{name}", self.prefix());
        self.list().iter().find(|param| param.name == name).map(|param| param.var.as_tensor().clone())
    }
}

impl SimpleBackend for Params {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: candle_nn::Init,
        _: DType,
        _: &Device,
    ) -> candle_core::Result<Tensor> {
        if let Some(tied) = self.find(name).filter(|tied| tied.shape() == &shape) {
            return Ok(tied);
        }
        let (mean, deviation) = match init {
            candle_nn::Init::Const(value) => (value, 0.0),
            candle_nn::Init::Randn { mean, stdev } => (mean, stdev),
            candle_nn::Init::Uniform { lo, up } => ((lo + up) / 2.0, (up - lo) / 12f64.sqrt()),
            candle_nn::Init::Kaiming { fan, non_linearity, .. } => {
                (0.0, non_linearity.gain() / (fan.for_shape(&shape) as f64).sqrt())
            }
        };
        let param =
            self.create(name, shape.dims(), Init::Normal(deviation as f32)).map_err(candle_core::Error::wrap)?;
        param.var.set(&(param.var.as_detached_tensor() + mean)?)?;
        Ok(param.var.as_tensor().clone())
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> candle_core::Result<Tensor> {
        self.find(name).ok_or_else(|| candle_core::Error::CannotFindTensor { path: name.into() })
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.find(name).is_some()
    }
}

impl Grads {
    /// The gradients of `params`, and of any other variables in the loss, for an optimizer of candle-nn over
    /// [`Params::vars`].
    pub fn to_store(&self, params: &Params) -> Result<GradStore> {
        let mut store = GradStore::default();
        for &id in self.parts.keys() {
            self.of_id(id)?.and_then(|grad| store.insert_id(id, grad));
        }
        for param in params.list().iter().filter(|param| self.parts.contains_key(&param.var.id())) {
            store.insert(&param.var, optimizer::gradient(param, std::slice::from_ref(self), params.backend())?);
        }
        Ok(store)
    }
}
