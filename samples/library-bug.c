/* A libfabric provider that follows a null pointer as it starts. It stands in for a defect in a transport.
 * Build it with -shared -fPIC as libbroken-fi.so, and put its folder on FI_PROVIDER_PATH. */
#include <stddef.h>

static struct device { int ports; } *volatile first_device;

void *fi_prov_ini(void) {
    first_device->ports = 1;
    return NULL;
}
