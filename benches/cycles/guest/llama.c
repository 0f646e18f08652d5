// Runs a list of passes on llama.cpp, with its defaults. The arguments are those of src/main.rs.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ggml-cpu.h"
#include "gguf.h"
#include "llama.h"

#define CONTEXT 4096
#define START 0x6379636c65730001
#define STOP 0x6379636c65730002

static struct llama_context *context;
static struct llama_batch batch;
static int vocabulary, position;
static bool is_skipping;

static void require(bool holds, const char *problem) {
    if (holds) return;
    fprintf(stderr, "llama guest: %s\n", problem);
    exit(1);
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

// Stops a graph after its first node, so that the cache's cells are taken and nothing is computed for them.
static bool watch_node(struct ggml_tensor *node, bool is_asking, void *unused) {
    (void)node, (void)unused;
    return is_asking && is_skipping;
}

// Without the tokenizer, which takes seconds to build under emulation.
static struct llama_model *load(const char *path) {
    struct gguf_context *file = gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    require(file, "cannot read the model");
    int64_t tokens = gguf_find_key(file, "tokenizer.ggml.tokens"), name = gguf_find_key(file, "general.architecture");
    require(tokens >= 0 && name >= 0, "the file is not a language model");
    vocabulary = (int)gguf_get_arr_n(file, tokens);
    struct llama_model_kv_override overrides[3] = {
        {.tag = LLAMA_KV_OVERRIDE_TYPE_STR, .key = "tokenizer.ggml.model", .val_str = "none"},
        {.tag = LLAMA_KV_OVERRIDE_TYPE_INT, .val_i64 = vocabulary},
    };
    snprintf(overrides[1].key, sizeof overrides[1].key, "%s.vocab_size", gguf_get_val_str(file, name));
    gguf_free(file);
    struct llama_model_params params = llama_model_default_params();
    params.kv_overrides = overrides;
    return llama_model_load_from_file(path, params);
}

static void pass(int count, int rows) {
    require(count > 0 && count <= CONTEXT - position && rows >= 0 && rows <= count,
            "the pass is empty, beyond the context, or has too many logits");
    for (int end = position + count; position < end;) {
        for (batch.n_tokens = 0; position < end && batch.n_tokens < (int)llama_n_batch(context); position++) {
            int index = batch.n_tokens++;
            batch.token[index] = (position * 7919 + 13) % vocabulary;
            batch.pos[index] = position;
            batch.n_seq_id[index] = 1;
            batch.seq_id[index][0] = 0;
            batch.logits[index] = position >= end - rows;
        }
        require(llama_decode(context, batch) == 0, "a pass failed");
    }
    llama_synchronize(context);
}

static void restart(int depth) {
    llama_memory_clear(llama_get_memory(context), false);
    position = 0;
    is_skipping = true;
    if (depth != 0) pass(depth, 0);
    is_skipping = false;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int count, char **arguments) {
    require(count >= 3 && atoi(arguments[2]) > 0, "usage: guest MODEL.gguf THREADS STEP...");
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = load(arguments[1]);
    require(model, "cannot load the model");
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = CONTEXT;
    params.n_threads = params.n_threads_batch = atoi(arguments[2]);
    params.cb_eval = watch_node;
    context = llama_init_from_model(model, params);
    require(context, "cannot make a context");
    // Without a pool it would start its threads again for each pass.
    struct ggml_threadpool_params threads = ggml_threadpool_params_default(params.n_threads);
    llama_attach_threadpool(context, ggml_threadpool_new(&threads), NULL);
    batch = llama_batch_init((int)llama_n_batch(context), 0, 1);

    int marker = open("/dev/null", O_RDONLY);
    long long started = nanoseconds();
    for (char **step = arguments + 3; *step; step++) {
        int tokens, rows;
        if (sscanf(*step, "depth=%d", &tokens) == 1) {
            restart(tokens);
        } else if (sscanf(*step, "pass=%d,%d", &tokens, &rows) == 2) {
            // It has no way to compute only chosen logits.
            pass(tokens, rows);
        } else if (strcmp(*step, "start") == 0) {
            started = nanoseconds();
            lseek(marker, START, SEEK_SET);
        } else {
            require(strcmp(*step, "stop") == 0, "a step is unknown");
            lseek(marker, STOP, SEEK_SET);
            printf("%lld\n", nanoseconds() - started);
        }
    }
    return 0;
}
