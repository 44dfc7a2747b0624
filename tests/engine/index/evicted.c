/* Preloaded into the daemon: reading `evicted.md` acts as it does in a cloud folder.
   It fails while ~/fail exists, and blocks, saying so in ~/blocked, while ~/block exists. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *in_home(char *path, const char *name) {
    snprintf(path, 4096, "%s/%s", getenv("HOME"), name);
    return path;
}

ssize_t read(int fd, void *buffer, size_t size) {
    char link[32], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/evicted.md")) {
        while (access(in_home(path, "block"), F_OK) == 0) {
            close(creat(in_home(path, "blocked"), 0600));
            usleep(20000);
        }
        if (access(in_home(path, "fail"), F_OK) == 0) {
            errno = EDEADLK;
            return -1;
        }
    }
    return ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buffer, size);
}
