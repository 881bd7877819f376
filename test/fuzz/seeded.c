/* Drives a fuzz target without libFuzzer: a fixed series of inputs, made of a dictionary's words.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 100, WORD_SIZE = 64, INPUTS = 200000, MAX_PIECES = 9 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
    static char words[MAX_WORDS][WORD_SIZE];
    FILE *dictionary = argc > 1 ? fopen(argv[1], "r") : NULL;
    unsigned seed = 1;
    int count = 0;

    while (dictionary && count < MAX_WORDS &&
           fscanf(dictionary, " \"%63[^\"]\"", words[count]) == 1)
        count++;
    if (count == 0)
        return 1;

    for (int i = 0; i < INPUTS; i++) {
        char input[MAX_PIECES * WORD_SIZE] = "";
        char *end = input;

        for (int pieces = rand_r(&seed) % MAX_PIECES; pieces > 0; pieces--) {
            if (rand_r(&seed) % 8)
                end = stpcpy(end, words[rand_r(&seed) % count]);
            else
                *end++ = (char)rand_r(&seed);
        }
        LLVMFuzzerTestOneInput((const uint8_t *)input, (size_t)(end - input));
    }
    return puts("ok") < 0;
}
