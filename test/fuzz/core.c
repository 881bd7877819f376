/*
 * A fuzz target for the reader of cores. Random bytes are never a core, so an input is a list of
 * changes to a real one that the pattern in CORES matches, at the words that the reader looks at.
 *
 * The reader fills global variables and exits, so each input runs in a fork, which hands its
 * coverage back. It stands in for own_memory.c, and needs --wrap for each __wrap_ function.
 */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "mwrap_core/command/answer.h"
#include "mwrap_core/file/contents.h"
#include "mwrap_core/file/output.h"

enum { MOST_CORES = 8, SIZES = 256, READS_OF_A_SIZE = 64, MOST_CHANGES = 12, SECONDS = 20 };

/* Reads of one size are mostly of one structure, so each size gets an equal share of changes. */
struct core {
    int descriptor;
    uint64_t size;
    size_t counts[SIZES];
    struct mw_range reads[SIZES][READS_OF_A_SIZE]; /* of the file */
};

struct change {
    uint8_t size;
    uint8_t read;
    uint16_t word;
    uint8_t kind;
    uint8_t amount;
};

void __real___sanitizer_cov_8bit_counters_init(char *start, char *end);
bool __real_mc_read(uintptr_t address, void *bytes, size_t size);
const void *__real_mw_view(uintptr_t address, size_t size);
int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct core *cores;
static size_t core_count;
static struct core *surveyed;
static char *counters;
static char *counters_of_fork;
static size_t counter_count;

void __wrap___sanitizer_cov_8bit_counters_init(char *start, char *end)
{
    counters = start;
    counter_count = (size_t)(end - start);
    __real___sanitizer_cov_8bit_counters_init(start, end);
}

/* With malloc, the sanitizer knows each block's bounds. */
void *mw_memory_map(size_t size)
{
    return mc_array(size - (size > 0), 1);
}

void *mw_memory_remap(void *start, size_t old_size, size_t size)
{
    void *moved = memcpy(mw_memory_map(size), start, old_size);

    free(start);
    return moved;
}

void mw_memory_unmap(void *start, size_t size)
{
    (void)size;
    free(start);
}

static void note_range(uint64_t offset, size_t size, size_t class)
{
    size_t count = surveyed->counts[class]++;
    size_t slot = count < READS_OF_A_SIZE ? count : (size_t)random() % count;

    if (slot < READS_OF_A_SIZE)
        surveyed->reads[class][slot] = (struct mw_range){offset, offset + size};
}

static void note_read(uintptr_t address, size_t size, const void *caller)
{
    const struct mc_segment *segment = surveyed ? mc_segment_at(address) : NULL;

    if (segment && address - segment->range.start + size <= segment->present)
        note_range(segment->offset + (address - segment->range.start), size,
                   mw_hash_word((uintptr_t)caller - (uintptr_t)note_read, size) % SIZES);
}

bool __wrap_mc_read(uintptr_t address, void *bytes, size_t size)
{
    note_read(address, size, NULL);
    return __real_mc_read(address, bytes, size);
}

const void *__wrap_mw_view(uintptr_t address, size_t size)
{
    note_read(address, MW_MIN(size, 16), __builtin_return_address(0));
    return __real_mw_view(address, size);
}

static void hand_coverage_back(void)
{
    memcpy(counters_of_fork, counters, counter_count);
    _exit(0);
}

static void ask(const struct core *core, uint64_t size, enum mc_question question)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        alarm(SECONDS);
        signal(SIGALRM, SIG_DFL);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        atexit(hand_coverage_back);
        mc_answer(core->descriptor, size, 1UL << 51, question);
    }
    while (waitpid(child, &status, 0) != child)
        continue;
    if (status != 0)
        abort();
    memcpy(counters, counters_of_fork, counter_count);
}

static void *shared(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    enum { HEADER_CLASSES = 16, HEADER_STEP = 1024 };
    glob_t paths;

    (void)count, (void)arguments;
    if (glob(getenv("CORES") ?: "", 0, NULL, &paths) != 0 || paths.gl_pathc > MOST_CORES)
        abort();
    cores = shared(MOST_CORES * sizeof(*cores));
    counters_of_fork = shared(counter_count);
    for (; core_count < paths.gl_pathc; core_count++) {
        surveyed = &cores[core_count];
        surveyed->descriptor = open(paths.gl_pathv[core_count], O_RDWR);
        surveyed->size = (uint64_t)lseek(surveyed->descriptor, 0, SEEK_END);
        ask(surveyed, surveyed->size, MC_PEEK);
        for (size_t i = 0; i < HEADER_CLASSES; i++)
            note_range(i * HEADER_STEP, HEADER_STEP, i);
    }
    surveyed = NULL;
    globfree(&paths);
    return 0;
}

/* Large structures are mostly zeros, so it takes the next word that is not. */
static uint64_t place_of(const struct core *core, struct change change, uint64_t *word)
{
    enum { MOST_WORDS = 1 << 16 };
    static uint64_t words[MOST_WORDS];
    size_t class = change.size;

    while (!core->counts[class])
        class = (class + 1) % SIZES;

    struct mw_range read =
        core->reads[class][change.read % MW_MIN(core->counts[class], READS_OF_A_SIZE)];
    size_t count = MW_MIN((read.end - read.start) / sizeof(*words) + 1, MOST_WORDS);
    size_t at = change.word % count;

    if (pread(core->descriptor, words, count * sizeof(*words), (off_t)read.start) < 0)
        abort();
    for (size_t tries = change.word % 4 ? count : 0; tries > 0 && !words[at]; tries--)
        at = (at + 1) % count;
    *word = words[at];
    return read.start + at * sizeof(*words);
}

static uint64_t changed(uint64_t word, struct change change, uint64_t other)
{
    uint64_t choices[] = {0,
                          UINT64_MAX,
                          change.amount,
                          other,
                          word ^ 1ULL << change.amount % 64,
                          word ^ 0xffffULL << change.amount % 4 * 16,
                          word + (uint64_t)(int8_t)change.amount,
                          word + 16 * (uint64_t)(int8_t)change.amount};

    return choices[change.kind % MW_COUNT(choices)];
}

static void put(const struct core *core, uint64_t place, uint64_t word)
{
    if (place + sizeof(word) <= core->size &&
        pwrite(core->descriptor, &word, sizeof(word), (off_t)place) != sizeof(word))
        abort();
}

/* The first bytes choose the core, the question, and whether and where the core is cut. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { HEAD = 4 };
    uint64_t places[MOST_CHANGES];
    uint64_t words[MOST_CHANGES];

    if (size < HEAD)
        return LLVMFuzzerTestOneInput((const uint8_t[HEAD]){(uint8_t)size}, HEAD);

    const struct core *core = &cores[data[0] % core_count];
    size_t count = MW_MIN((size - HEAD) / sizeof(struct change), MOST_CHANGES);
    uint64_t cut = core->size * data[3] / 256 >> data[2] / 8 % 16;

    for (size_t i = 0; i < count; i++) {
        struct change change;

        memcpy(&change, data + HEAD + i * sizeof(change), sizeof(change));
        places[i] = place_of(core, change, &words[i]);
        put(core, places[i], changed(words[i], change, words[i / 2]));
    }
    ask(core,
        data[2] % 8 != 7 ? core->size
        : data[2] >> 7   ? cut
                         : core->size - cut,
        data[1] % 2 ? MC_MEMORY : MC_PEEK);
    while (count-- > 0)
        put(core, places[count], words[count]);
    return 0;
}
