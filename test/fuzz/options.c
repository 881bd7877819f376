/* Fuzz target for the MWRAP parser: `rake fuzz`. */
#include <stdlib.h>
#include <string.h>

#include "base/options.h"

struct input {
    const char *text;
    size_t length;
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_complaint(const char *entry, size_t length, const char *problem, void *argument)
{
    const struct input *input = argument;

    require(length > 0 && entry >= input->text && entry + length <= input->text + input->length);
    require(!memchr(entry, ',', length) && problem[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct mw_options options;
    char *text = strndup((const char *)data, size);
    char path[24];

    mw_options_parse(&options, text, check_complaint, &(struct input){text, strlen(text)});
    require(options.dump_fd >= -1 && options.dump_heap <= 7);
    require(strchr(text, '%') || strstr(text, options.dump_path));
    if (mw_expand_path(path, sizeof(path), options.dump_path, 4194304))
        require(strchr(options.dump_path, '%') || strcmp(path, options.dump_path) == 0);
    free(text);
    return 0;
}
