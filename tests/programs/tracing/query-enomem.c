// Stands in for a library that rejects a miscompiled caller's query. No device gives this answer on demand.
#include <errno.h>

int ibv_query_device(void *context, void *attributes) {
    return errno = ENOMEM;
}
