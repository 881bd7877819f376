#include "control/request.h"

#include <string.h>

#include "control/vm_requests.h"

static const struct mw_request requests[] = {
    {"status", MW_ASKS_STATUS},
    {"gc_stat", MW_ASKS_STATUS, MW_ERRAND_GC_STATS},
    {"snapshot", MW_ASKS_SNAPSHOT},
    {"snapshot gc", MW_ASKS_SNAPSHOT, MW_ERRAND_COLLECT},
    {"memory", MW_ASKS_SNAPSHOT, MW_ERRAND_MEASURE},
    {"leaks", MW_ASKS_SCAN, MW_ERRAND_COLLECT},
    {"leaks peek", MW_ASKS_SCAN_WITH_PEEKS, MW_ERRAND_COLLECT},
    {"heap dump", MW_ASKS_HEAP, MW_ERRAND_DUMP_HEAP},
    {"heap trace on", MW_ASKS_OBJECTS_TRACED, MW_ERRAND_TRACE_OBJECTS},
    {"heap trace off", MW_ASKS_OBJECTS_UNTRACED, MW_ERRAND_UNTRACE_OBJECTS},
    {"reset", MW_ASKS_RESET},
    {"stop", MW_ASKS_STOP, MW_ERRAND_STOP},
};

const struct mw_request *mw_request_parse(const char *bytes, size_t length)
{
    length -= length > 0 && bytes[length - 1] == '\r';
    for (size_t i = 0; i < MW_COUNT(requests); i++) {
        if (strlen(requests[i].line) == length && memcmp(requests[i].line, bytes, length) == 0)
            return &requests[i];
    }
    return NULL;
}
