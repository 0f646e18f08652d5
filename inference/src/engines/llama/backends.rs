//! Starts llama.cpp on the kernels that this CPU can run, and finds its GPUs.

#![expect(unsafe_code)]

use std::ffi::CString;
use std::sync::LazyLock;

use agentlib_core::decode::EngineError;
use llama_cpp_2::list_llama_ggml_backend_devices;
use llama_cpp_2::llama_backend::LlamaBackend;

use super::log;
use crate::EngineKind;

/// ggml's names for them, the best first.
const VARIANTS: &[&str] = match (cfg!(target_arch = "aarch64"), cfg!(target_os = "android")) {
    (true, true) => &[
        "android_armv9.2_2",
        "android_armv9.2_1",
        "android_armv9.0_1",
        "android_armv8.6_1",
        "android_armv8.2_2",
        "android_armv8.2_1",
        "android_armv8.0_1",
    ],
    (true, false) => {
        &["armv9.2_2", "armv9.2_1", "armv8.6_2", "armv8.6_1", "armv8.2_3", "armv8.2_2", "armv8.2_1", "armv8.0_1"]
    }
    (false, _) => &["icelake", "skylakex", "alderlake", "haswell", "x64"],
};

/// llama.cpp is set up once for a process. If the app has done so itself, that serves as well.
static STARTED: LazyLock<Result<(LlamaBackend, &str), EngineError>> = LazyLock::new(|| {
    log::capture();
    let kernels = if cfg!(feature = "llama-variants") { load_libraries()? } else { check_cpu()? };
    Ok((LlamaBackend::init().unwrap_or(LlamaBackend {}), kernels))
});

/// llama.cpp, unless this CPU cannot run it.
pub fn backend() -> Result<&'static LlamaBackend, EngineError> {
    STARTED.as_ref().map(|(backend, _)| backend).map_err(Clone::clone)
}

/// What llama.cpp can compute on, in words.
pub fn devices() -> Result<Vec<String>, EngineError> {
    let (_, kernels) = STARTED.as_ref().map_err(Clone::clone)?;
    let devices = list_llama_ggml_backend_devices().into_iter().map(|device| {
        format!("{} ({})", device.name, if device.backend == "CPU" { kernels } else { device.description.as_str() })
    });
    Ok(devices.collect())
}

/// The index of the GPU that `engine` runs on, if it runs on one.
pub(super) fn gpu_of(engine: EngineKind) -> Result<Option<usize>, EngineError> {
    let backend = match engine {
        EngineKind::LlamaMetal => "MTL",
        EngineKind::Vulkan => "Vulkan",
        EngineKind::OpenCl => "OpenCL",
        _ => return Ok(None),
    };
    let found = list_llama_ggml_backend_devices().into_iter().find(|device| device.backend == backend);
    let absent = || EngineError::Failed(format!("the {engine} engine finds no GPU that llama.cpp can use"));
    found.map(|device| Some(device.index)).ok_or_else(absent)
}

/// By name, because ggml's own search lists a folder, and Android leaves an app's libraries inside its APK.
fn load_libraries() -> Result<&'static str, EngineError> {
    let load = |name: &str| {
        // SAFETY: The name outlives the call, which returns null for a library that is absent or not for this CPU.
        CString::new(format!("libggml-{name}.so"))
            .is_ok_and(|file| unsafe { !llama_cpp_sys_2::ggml_backend_load(file.as_ptr()).is_null() })
    };
    // A phone without the driver just has no such GPU.
    for (name, built) in [("vulkan", cfg!(feature = "vulkan")), ("opencl", cfg!(feature = "opencl"))] {
        _ = built && load(name);
    }
    VARIANTS.iter().copied().find(|variant| load(&format!("cpu-{variant}"))).ok_or_else(|| {
        EngineError::Failed("llama.cpp has no kernels; put its libggml-cpu-*.so files on the library path".into())
    })
}

/// Whether llama.cpp was built for a recent Xeon's matrix unit. No variant that we load is.
pub(crate) fn has_amx() -> bool {
    #[cfg(feature = "llama-variants")]
    return false;
    #[cfg(not(feature = "llama-variants"))]
    {
        // SAFETY: It only returns what the library was built with.
        0 != unsafe { llama_cpp_sys_2::ggml_cpu_has_amx_int8() }
    }
}

/// Kernels that were chosen when llama.cpp was built, and that the CPU cannot run, would end the process.
fn check_cpu() -> Result<&'static str, EngineError> {
    let mended = option_env!("CMAKE_PROJECT_ggml_INCLUDE").is_some_and(|file| file.ends_with("mend-amx.cmake"));
    if has_amx() && !mended {
        return Err(EngineError::Failed(
            "this build's llama.cpp has AMX kernels, which some GCCs miscompile; build with CXXFLAGS=-mno-amx-int8"
                .into(),
        ));
    }
    #[cfg(all(target_arch = "aarch64", not(feature = "llama-variants")))]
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
    Ok("as built")
}

// llama-cpp-sys-2 leaves this library to its user.
#[cfg(all(feature = "opencl", not(feature = "llama-variants")))]
#[link(name = "OpenCL")]
unsafe extern "C" {}
