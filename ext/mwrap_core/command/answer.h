#pragma once

#include "base/base.h"

enum mc_question {
    MC_LEDGER, /* a snapshot, from a ledger */
    MC_MEMORY, /* the same, or else one from glibc's heap */
    MC_SCAN,   /* from either, as scan/findings.h describes */
    MC_PEEK,   /* the same, with peeks */
};

/* Reads the core, writes as file/output.h describes, and exits. `time` is in microseconds. */
_Noreturn void mc_answer(int descriptor, uint64_t size, uint64_t time, enum mc_question question);
