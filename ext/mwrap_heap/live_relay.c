/* Ruby aborts if a write fails in the middle of a dump, so it writes to a pipe, which cannot. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "live_dump.h"

static void *pass_on(void *argument)
{
    static char piece[1 << 16];
    const struct mh_relay *relay = argument;

    for (ssize_t got; (got = read(relay->pipe[0], piece, sizeof(piece))) > 0;) {
        for (ssize_t done = 0, put; done < got; done += put) {
            put = write(relay->output, piece + done, (size_t)(got - done));
            if (put < 0) {
                strncpy(relay->problem, strerror(errno), relay->room - 1);
                syscall(SYS_exit_group, 1);
            }
        }
    }
    return NULL;
}

int mh_relay_start(struct mh_relay *relay)
{
    if (pipe(relay->pipe) != 0 || (errno = pthread_create(&relay->thread, NULL, pass_on, relay)))
        return -1;
    return relay->pipe[1];
}

void mh_relay_finish(const struct mh_relay *relay)
{
    close(relay->pipe[1]);
    pthread_join(relay->thread, NULL);
}
