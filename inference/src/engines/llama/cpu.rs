//! Whether this CPU can run llama.cpp as it was built.

use agentlib_core::decode::EngineError;

/// llama.cpp's kernels are chosen when it is built, and one that the CPU lacks would end the process.
pub fn check_cpu() -> Result<(), EngineError> {
    #[cfg(target_arch = "aarch64")]
    #[expect(unsafe_code)]
    {
        use std::arch::is_aarch64_feature_detected as has;
        // SAFETY: They only return what the library was built with.
        let (dot_product, matrices) =
            unsafe { (llama_cpp_sys_2::ggml_cpu_has_dotprod(), llama_cpp_sys_2::ggml_cpu_has_matmul_int8()) };
        for (name, built, found) in [("dot-product", dot_product, has!("dotprod")), ("i8mm", matrices, has!("i8mm"))] {
            if built != 0 && !found {
                return Err(EngineError::Failed(format!(
                    "this build's llama.cpp needs the {name} instructions, which this CPU lacks; use the candle engine"
                )));
            }
        }
    }
    Ok(())
}
