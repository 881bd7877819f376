/* mwrap_core QUESTION SIZE TIME < CORE. TIME is in microseconds since 1970. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../file/output.h"
#include "answer.h"

int main(int count, char **arguments)
{
    static const char *const questions[] = {
        [MC_LEDGER] = "ledger", [MC_MEMORY] = "memory", [MC_SCAN] = "scan", [MC_PEEK] = "peek"};

    for (size_t i = 0; count == 4 && i < MW_COUNT(questions); i++) {
        if (strcmp(arguments[1], questions[i]) == 0)
            mc_answer(STDIN_FILENO, strtoull(arguments[2], NULL, 10),
                      strtoull(arguments[3], NULL, 10), (enum mc_question)i);
    }
    mc_fail("nothing was read: give the core to `mwrap` instead of this program");
}
