/* bench_core SHAPE BLOCKS: links that many blocks of 200 bytes, loses one in a hundred, and aborts.
 */
#include <stdlib.h>
#include <string.h>

enum { SIZE = 200, LOSE_ONE_IN = 100 };

void **root;

int main(int count, char **words)
{
    size_t total = count == 3 ? strtoul(words[2], NULL, 10) : 0;
    void **blocks = calloc(total + 1, sizeof(*blocks));
    size_t kept = 0;

    for (size_t i = 0; i < total; i++) {
        blocks[kept] = memset(malloc(SIZE), 'x', SIZE);
        kept += i % LOSE_ONE_IN != 0;
    }
    blocks[kept] = NULL;
    for (size_t i = kept; i > 1 && strstr(words[1], "shuffled"); i--) {
        size_t other = (size_t)random() % i;
        void *block = blocks[other];

        blocks[other] = blocks[i - 1];
        blocks[i - 1] = block;
    }
    root = blocks;
    if (kept && !strstr(words[1], "array")) {
        size_t links = strstr(words[1], "tree") ? 2 : 1;

        for (size_t i = 1; i < kept; i++)
            ((void **)blocks[(i - 1) / links])[(i - 1) % links] = blocks[i];
        root = blocks[0];
        free(blocks);
    }
    abort();
}
