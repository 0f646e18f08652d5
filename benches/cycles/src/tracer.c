// A qemu plugin for a guest with one busy thread. In each span that the guest marks, it counts how often each block of
// instructions runs, and records windows of the real order of blocks. It writes these lines to `output=FILE`:
//
//   block ADDRESS INSTRUCTIONS   declares the next block; they are numbered from 0
//   window WARM BLOCK…           the first WARM blocks only fill the pipeline, and the next one triggered it
//   count BLOCK TIMES
//   end BYTES                    ends a span; with `memory=on`, BYTES are those of the distinct cache lines it touched

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Distributions ship no header. These have not changed since plugins came to qemu.
struct qemu_plugin_tb;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_vcpu_mem_cb(void *instruction, void (*)(unsigned, uint32_t, uint64_t, void *), int flags,
                                      int accesses, void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*)(uint64_t, unsigned, int64_t, uint64_t, uint64_t, uint64_t,
                                                                uint64_t, uint64_t, uint64_t, uint64_t, uint64_t));
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);
void *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *, size_t index);
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };

int qemu_plugin_version = PLUGIN_VERSION;

#define START 0x6379636c65730001
#define STOP 0x6379636c65730002
// In instructions. The warm-up is longer than any of the cores' reorder buffers.
#define WARM_UP 400
#define WINDOW 1600
#define HISTORY 4096
#define LINE_BITS 6
// A bit for each line of 64 GiB. Only addresses that far apart are confused.
#define LINES (1ull << 30)

struct block {
    uint64_t count, next_trigger;
    unsigned number, instructions;
    struct block *older;
};

static FILE *output;
static struct block *newest, *history[HISTORY];
static bool is_in_span, counts_memory;
static uint64_t blocks_run, window_start, touched_lines, *touched;
static int64_t left_in_window;

static void write_window(void) {
    uint64_t first = window_start;
    for (unsigned warm = 0; first > 0 && warm < WARM_UP;) warm += history[--first % HISTORY]->instructions;
    fprintf(output, "window %" PRIu64, window_start - first);
    for (; first < blocks_run; first++) fprintf(output, " %u", history[first % HISTORY]->number);
    fputc('\n', output);
}

static void on_block(unsigned cpu, void *data) {
    (void)cpu;
    if (!is_in_span) return;
    struct block *block = data;
    history[blocks_run++ % HISTORY] = block;
    if (++block->count > block->next_trigger && left_in_window <= 0) {
        // At uneven steps, so that the windows do not keep pace with a loop.
        block->next_trigger = block->count + block->count / 4 + (uint64_t)rand() % (block->count / 2 + 1);
        window_start = blocks_run - 1;
        left_in_window = WINDOW;
    }
    if (left_in_window > 0 && (left_in_window -= block->instructions) <= 0) write_window();
}

static void on_access(unsigned cpu, uint32_t kind, uint64_t address, void *unused) {
    (void)cpu, (void)kind, (void)unused;
    if (!is_in_span) return;
    uint64_t line = (address >> LINE_BITS) % LINES, bit = 1ull << line % 64;
    touched_lines += !(touched[line / 64] & bit);
    touched[line / 64] |= bit;
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *translation) {
    (void)id;
    struct block *block = malloc(sizeof *block);
    if (!block) abort();
    unsigned instructions = qemu_plugin_tb_n_insns(translation);
    *block = (struct block){.number = newest ? newest->number + 1 : 0, .instructions = instructions, .older = newest};
    newest = block;
    fprintf(output, "block %" PRIu64 " %u\n", qemu_plugin_tb_vaddr(translation), instructions);
    qemu_plugin_register_vcpu_tb_exec_cb(translation, on_block, NO_REGISTERS, block);
    for (unsigned index = 0; counts_memory && index < instructions; index++) {
        void *instruction = qemu_plugin_tb_get_insn(translation, index);
        qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, READS_AND_WRITES, NULL);
    }
}

static void start_span(void) {
    free(touched);
    if (!(touched = calloc(LINES / 64, sizeof *touched))) abort();
    blocks_run = touched_lines = left_in_window = 0;
    srand(1);
    is_in_span = true;
}

static void end_span(void) {
    is_in_span = false;
    if (left_in_window > 0) write_window();
    for (struct block *block = newest; block; block = block->older) {
        if (block->count) fprintf(output, "count %u %" PRIu64 "\n", block->number, block->count);
        block->count = block->next_trigger = 0;
    }
    fprintf(output, "end %" PRIu64 "\n", touched_lines << LINE_BITS);
    fflush(output);
}

static void on_system_call(uint64_t id, unsigned cpu, int64_t call, uint64_t file, uint64_t offset, uint64_t third,
                           uint64_t fourth, uint64_t fifth, uint64_t sixth, uint64_t seventh, uint64_t eighth) {
    (void)id, (void)cpu, (void)call, (void)file, (void)third, (void)fourth, (void)fifth, (void)sixth, (void)seventh;
    (void)eighth;
    if (offset == START) start_span();
    if (offset == STOP) end_span();
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
    (void)info;
    for (int index = 0; index < count; index++) {
        if (strncmp(arguments[index], "output=", 7) == 0) output = fopen(arguments[index] + 7, "w");
        counts_memory |= strcmp(arguments[index], "memory=on") == 0;
    }
    if (!output) return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
    return 0;
}
