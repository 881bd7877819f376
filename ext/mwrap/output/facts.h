/* What a snapshot says about its process. */
#ifndef MW_OUTPUT_FACTS_H
#define MW_OUTPUT_FACTS_H

#include <sys/types.h>

#include "output/buffer.h"

/* The payload of the PROC section. It needs no GVL. */
void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid);

#endif
