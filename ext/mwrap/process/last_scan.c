#include "process/last_scan.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "output/say.h"
#include "process/launch.h"
#include "scan/scan.h"
#include "vm/vm.h"

bool mw_last_scan_is_on(void)
{
    return mw_launch.options.leaks[0] &&
           (mw_is_launched_process() || mw_vm.phase > MW_VM_BOOT_QUEUED);
}

void mw_last_scan(bool from_exit)
{
    static char path[PATH_MAX + 64];
    struct mw_scan scan = {.peeks = mw_launch.options.peek, .from_exit = from_exit};
    struct mw_buffer findings = {0};
    bool found = mw_scan_run(&scan, &findings);

    snprintf(path, sizeof(path), "%s/%ld-%lu.%s", mw_launch.options.leaks, (long)getpid(),
             (unsigned long)mw_launch.started, found ? "found" : "failed");

    int error = found ? mw_write_new_file(path, 0600, findings.bytes, findings.length)
                      : mw_write_new_file(path, 0600, scan.problem, strlen(scan.problem));
    if (error)
        mw_say("could not write the leak scan to %.600s: %s", path, strerror(error));
    mw_buffer_release(&findings);
}
