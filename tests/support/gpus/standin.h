/* What both stand-in drivers read from the environment:
     STANDIN_GPUS    "name,major,minor,product,bus;..." with the last two in hexadecimal
     STANDIN_KERNEL  the kernel module's version; unset if none is loaded
     STANDIN_MIG     how many instances each GPU has; unset if MIG mode is off
   A stand-in's own version is the end of its file name, as a real driver's is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct gpu { char name[80]; int major, minor; unsigned product, bus; } gpus[8];
static int gpu_count;

static void find_gpus(void) {
    const char *text = getenv("STANDIN_GPUS");
    for (gpu_count = 0; text && *text && gpu_count < 8; text = strchr(text, ';') + 1) {
        struct gpu *g = &gpus[gpu_count++];
        sscanf(text, "%79[^,],%d,%d,%x,%x", g->name, &g->major, &g->minor, &g->product, &g->bus);
    }
}

/* Negative if this library is older than the kernel module. */
static int against_kernel(void) {
    Dl_info self;
    dladdr((void *)against_kernel, &self);
    const char *own = strstr(strrchr(realpath(self.dli_fname, NULL), '/'), ".so.") + 4;
    return strcmp(own, "1.1") ? strverscmp(own, getenv("STANDIN_KERNEL")) : 0;
}

/* The variable holds "hang", "crash" or the status to return. */
static int fault(const char *variable) {
    const char *what = getenv(variable);
    if (!what) return 0;
    if (!strcmp(what, "hang")) sleep(600);
    if (!strcmp(what, "crash")) raise(SIGSEGV);
    return atoi(what);
}
