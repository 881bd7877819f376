/* The requests of the control socket. Each is one fixed line, with no arguments. */
#pragma once

#include "base/base.h"

enum { MW_MAX_REQUEST = 64 };

enum mw_request_kind {
    MW_ASKS_STATUS,
    MW_ASKS_SNAPSHOT,
    MW_ASKS_SCAN,
    MW_ASKS_SCAN_WITH_PEEKS,
    MW_ASKS_HEAP,
    MW_ASKS_OBJECTS_TRACED,
    MW_ASKS_OBJECTS_UNTRACED,
    MW_ASKS_NEW_FOCUS,
    MW_ASKS_FOCUS,
    MW_ASKS_RESET,
    MW_ASKS_STOP,
};

struct mw_request {
    const char *line;
    enum mw_request_kind kind;
    unsigned vm_requests; /* what Ruby must do before the answer */
    bool is_forced;       /* copy the process even if the container seems to lack the room */
};

/* NULL unless the bytes are exactly one request, with or without a CR, and without the LF. */
const struct mw_request *mw_request_parse(const char *bytes, size_t length);
