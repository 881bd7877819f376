/* A fuzz target for the control socket's parser: nothing but a request's own line is taken. */
#include <stdlib.h>
#include <string.h>

#include "control/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct mw_request *request = mw_request_parse((const char *)data, size);
    size_t length = request ? strlen(request->line) : 0;

    if (request && (size - length > 1 || memcmp(data, request->line, length) != 0 ||
                    (size > length && data[length] != '\r')))
        abort();
    return 0;
}
