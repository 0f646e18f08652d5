//! A llama.cpp context. It uses the C interface, because llama-cpp-2 does not wrap the abort
//! callback, and without that a large model cannot stop within a suspension's deadline.

#![expect(unsafe_code)]

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::path::Path;
use std::ptr::{self, NonNull};

use agentlib_core::decode::{Engine, EngineError, EngineSettings, Interrupt, Logits, MAX_LOGIT_ROWS, Token};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_sys_2 as sys;

use super::log;
use crate::engines::check_batch;

/// An interrupted batch is lost whole, and the compute buffer grows with this.
const MAX_BATCH: usize = 256;
const SEQUENCE: sys::llama_seq_id = 0;

pub(super) struct Context<'a> {
    raw: NonNull<sys::llama_context>,
    model: PhantomData<&'a LlamaModel>,
    vocabulary: usize,
    capacity: usize,
    tokens: Vec<Token>,
    /// How far back attention looks, or 0 for all the way.
    window: usize,
    chosen: Vec<f32>,
}

fn raw_model(model: &LlamaModel) -> *mut sys::llama_model {
    // SAFETY: In the pinned llama-cpp-2, `LlamaModel` is a transparent wrapper of this pointer.
    unsafe { ptr::from_ref(model).cast::<*mut sys::llama_model>().read() }
}
const _: () = assert!(size_of::<LlamaModel>() == size_of::<*mut sys::llama_model>());

pub(super) fn generates_text(model: &LlamaModel) -> bool {
    let model = raw_model(model);
    // SAFETY: The model is alive, and these only read it.
    unsafe {
        sys::llama_model_has_decoder(model)
            && !sys::llama_model_has_encoder(model)
            && !sys::llama_model_is_diffusion(model)
    }
}

/// llama.cpp's kernels are chosen when it is built, and one that the CPU lacks would end the process.
pub fn check_cpu() -> Result<(), EngineError> {
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        // SAFETY: They only return what the library was built with.
        let (dot_product, matrices) = unsafe { (sys::ggml_cpu_has_dotprod(), sys::ggml_cpu_has_matmul_int8()) };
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

impl<'a> Context<'a> {
    pub(super) fn new(
        model: &'a LlamaModel,
        vocabulary: usize,
        settings: &EngineSettings,
    ) -> Result<Self, EngineError> {
        let failed = |cause: String| {
            EngineError::Failed(format!("cannot make a context of {} tokens: {cause}", settings.context))
        };
        // SAFETY: It only returns a struct.
        let mut params = unsafe { sys::llama_context_default_params() };
        params.n_ctx = i32::try_from(settings.context).map_err(|error| failed(error.to_string()))?.cast_unsigned();
        (params.n_batch, params.n_ubatch) = (MAX_BATCH as u32, MAX_BATCH as u32);
        (params.n_outputs_max, params.n_outputs_max_per_seq) = (MAX_LOGIT_ROWS as u32, 0);
        (params.n_threads, params.n_threads_batch) = (settings.threads as i32, settings.threads as i32);
        log::take_error();
        // SAFETY: The model outlives the context, by the lifetime of `Self`.
        let (raw, window) =
            unsafe { (sys::llama_init_from_model(raw_model(model), params), sys::llama_model_n_swa(raw_model(model))) };
        let raw = NonNull::new(raw).ok_or_else(|| failed(log::take_error().unwrap_or("out of memory".into())))?;
        let window = usize::try_from(window).unwrap_or(0);
        Ok(Self {
            raw,
            model: PhantomData,
            vocabulary,
            capacity: settings.context,
            tokens: Vec::new(),
            window,
            chosen: Vec::new(),
        })
    }

    pub(super) fn state_bytes(&self) -> u64 {
        // SAFETY: The context is alive.
        unsafe { sys::llama_state_seq_get_size(self.raw.as_ptr(), SEQUENCE) as u64 }
    }

    pub(super) fn write_state(&mut self, path: &Path) -> Result<(), EngineError> {
        let (path, tokens) = (c_path(path)?, &self.tokens);
        // SAFETY: The path and the tokens outlive the call, which catches its own exceptions.
        let written = unsafe {
            sys::llama_state_seq_save_file(
                self.raw.as_ptr(),
                path.as_ptr(),
                SEQUENCE,
                tokens.as_ptr().cast(),
                tokens.len(),
            )
        };
        if written == 0 { Err(EngineError::Failed(log::take_error().unwrap_or_default())) } else { Ok(()) }
    }

    /// Replaces the cache with a file's, which must have been verified. After an error it is empty.
    pub(super) fn read_state(&mut self, path: &Path) -> Result<(), EngineError> {
        self.clear();
        let (path, mut tokens, mut count) = (c_path(path)?, vec![0; self.capacity], 0);
        // SAFETY: `tokens` has room for the stated capacity, and the call catches its own exceptions.
        let read = unsafe {
            sys::llama_state_seq_load_file(
                self.raw.as_ptr(),
                path.as_ptr(),
                SEQUENCE,
                tokens.as_mut_ptr().cast(),
                self.capacity,
                &raw mut count,
            )
        };
        if read == 0 {
            self.clear();
            return Err(EngineError::Failed(log::take_error().unwrap_or_default()));
        }
        tokens.truncate(count);
        self.tokens = tokens;
        Ok(())
    }

    fn memory(&self) -> sys::llama_memory_t {
        // SAFETY: The context is alive. The functions that take the result accept a null one.
        unsafe { sys::llama_get_memory(self.raw.as_ptr()) }
    }

    fn clear(&mut self) {
        // SAFETY: The memory belongs to the live context.
        unsafe { sys::llama_memory_clear(self.memory(), false) };
        self.tokens.clear();
    }

    fn decode(&mut self, tokens: &[Token], wanted: &mut [i8], interrupt: &Interrupt) -> i32 {
        unsafe extern "C" fn should_abort(interrupt: *mut c_void) -> bool {
            // SAFETY: `decode` passes a pointer to its own argument, and clears it before it returns.
            unsafe { (*interrupt.cast::<&Interrupt>())() }
        }
        let context = self.raw.as_ptr();
        // SAFETY: Both slices have the batch's length and outlive the call. llama.cpp only reads
        // the tokens, and checks their range. It takes positions from the cache.
        unsafe {
            let mut batch = sys::llama_batch_get_one(tokens.as_ptr().cast_mut().cast(), tokens.len() as i32);
            batch.logits = wanted.as_mut_ptr();
            sys::llama_set_abort_callback(context, Some(should_abort), ptr::from_ref(&interrupt).cast_mut().cast());
            let status = sys::llama_decode(context, batch);
            sys::llama_synchronize(context);
            sys::llama_set_abort_callback(context, None, ptr::null_mut());
            status
        }
    }
}

impl Engine for Context<'_> {
    fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    fn max_batch(&self) -> usize {
        MAX_BATCH.min(self.capacity)
    }

    fn feed(&mut self, tokens: &[Token], logits: Logits<'_>, interrupt: &Interrupt) -> Result<&[f32], EngineError> {
        check_batch(self, tokens, logits, self.capacity, self.vocabulary)?;
        let rows = logits.rows(tokens.len());
        let mut wanted = [0; MAX_BATCH];
        wanted[tokens.len() - rows..tokens.len()].fill(1);
        log::take_error();
        let status = self.decode(tokens, &mut wanted, interrupt);
        self.tokens.extend_from_slice(tokens);
        if status != 0 {
            // A cache that cannot be cut, such as a recurrent one, is now half updated.
            self.rewind(self.tokens.len() - tokens.len());
            let cause = log::take_error().unwrap_or_else(|| format!("status {status}"));
            return Err(if status == 2 {
                EngineError::Interrupted
            } else {
                EngineError::Failed(format!("llama.cpp failed: {cause}"))
            });
        }
        if rows == 0 {
            return Ok(&[]);
        }
        // SAFETY: The context is alive.
        let start = NonNull::new(unsafe { sys::llama_get_logits(self.raw.as_ptr()) });
        let start = start.ok_or_else(|| EngineError::Failed("the model gives no logits".into()))?;
        // SAFETY: There is a row for each wanted token until the next decode, which needs `&mut self`.
        let all = unsafe { std::slice::from_raw_parts(start.as_ptr(), rows * self.vocabulary) };
        let Logits::Chosen(chosen) = logits else { return Ok(all) };
        self.chosen.clear();
        self.chosen.extend(chosen.iter().map(|token| all[*token as usize]));
        Ok(&self.chosen)
    }

    fn rewinds(&self) -> bool {
        // SAFETY: The context and its model are alive, and these only read them.
        unsafe {
            let model = sys::llama_get_model(self.raw.as_ptr());
            !sys::llama_model_is_recurrent(model) && !sys::llama_model_is_hybrid(model)
        }
    }

    fn rewind(&mut self, position: usize) -> usize {
        if position >= self.tokens.len() {
            return self.tokens.len();
        }
        let memory = self.memory();
        // SAFETY: The memory belongs to the live context, and the position is within `n_ctx`.
        let (oldest, cut) = unsafe {
            (
                sys::llama_memory_seq_pos_min(memory, SEQUENCE),
                sys::llama_memory_seq_rm(memory, SEQUENCE, position as i32, -1),
            )
        };
        // SAFETY: As above.
        let kept = unsafe { sys::llama_memory_seq_pos_max(memory, SEQUENCE) } + 1;
        // A sliding window may have let go of tokens that the next one must see.
        let window_intact = self.window == 0 || oldest <= position.saturating_sub(self.window) as i32;
        self.tokens.truncate(position);
        if !(cut && window_intact && kept == position as i32) {
            self.clear();
        }
        self.tokens.len()
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: We own the context, and nothing borrows from it any more.
        unsafe { sys::llama_free(self.raw.as_ptr()) }
    }
}

fn c_path(path: &Path) -> Result<CString, EngineError> {
    CString::new(path.as_os_str().as_encoded_bytes()).map_err(|error| EngineError::Failed(error.to_string()))
}
