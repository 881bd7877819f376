#include "control/request.h"

#include <string.h>

#include "control/vm_requests.h"

enum { BEFORE_SCAN = MW_VM_REQUEST_COLLECT | MW_VM_REQUEST_PREPARE_SCAN };

static const struct mw_request requests[] = {
    {"status", MW_ASKS_STATUS},
    {"gc_stat", MW_ASKS_STATUS, MW_VM_REQUEST_GC_STATS},
    {"snapshot", MW_ASKS_SNAPSHOT},
    {"snapshot gc", MW_ASKS_SNAPSHOT, MW_VM_REQUEST_COLLECT},
    {"snapshot gc if-enabled", MW_ASKS_SNAPSHOT, MW_VM_REQUEST_COLLECT_IF_ENABLED},
    {"memory", MW_ASKS_SNAPSHOT, MW_VM_REQUEST_MEASURE},
    {"leaks", MW_ASKS_SCAN, BEFORE_SCAN},
    {"leaks if-enabled", MW_ASKS_SCAN,
     MW_VM_REQUEST_COLLECT_IF_ENABLED | MW_VM_REQUEST_PREPARE_SCAN},
    {"leaks peek", MW_ASKS_SCAN_WITH_PEEKS, BEFORE_SCAN},
    {"heap dump", MW_ASKS_HEAP, MW_VM_REQUEST_DUMP_HEAP},
    {"leaks force", MW_ASKS_SCAN, BEFORE_SCAN, true},
    {"leaks peek force", MW_ASKS_SCAN_WITH_PEEKS, BEFORE_SCAN, true},
    {"heap dump force", MW_ASKS_HEAP, MW_VM_REQUEST_DUMP_HEAP, true},
    {"heap trace on", MW_ASKS_OBJECTS_TRACED, MW_VM_REQUEST_TRACE_OBJECTS},
    {"heap trace off", MW_ASKS_OBJECTS_UNTRACED, MW_VM_REQUEST_UNTRACE_OBJECTS},
    {"focus start", MW_ASKS_NEW_FOCUS},
    {"focus", MW_ASKS_FOCUS},
    {"reset", MW_ASKS_RESET},
    {"stop", MW_ASKS_STOP, MW_VM_REQUEST_STOP},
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
