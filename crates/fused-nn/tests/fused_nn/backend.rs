//! Devices by name.

use fused_nn::open_device;

#[test]
fn a_device_that_cannot_be_had_is_refused_by_name() {
    assert!(open_device(" CPU ").unwrap().is_cpu());
    for name in ["metal:60000", "cpu:1", "cuda:-1", "tpu", "cuda:60000"] {
        let error = open_device(name).unwrap_err().to_string();
        assert!(error.contains(name) || error.contains("--features"), "{error}");
    }
}
