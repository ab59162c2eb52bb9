/* A driver of any API that prints, and then crashes, as soon as it is loaded. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

__attribute__((constructor)) static void crash(void)
{
    puts("the firmware is missing");
    fflush(stdout);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL); /* bypass a sanitizer, which would blame the probe */
    raise(SIGSEGV);
}
