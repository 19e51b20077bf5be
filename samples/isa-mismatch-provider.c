/* A libfabric provider that opens a PSM2 endpoint as it starts. Debian's libpsm2 is built for AVX2.
 * Build it with -shared -fPIC -lpsm2 as libopa-fi.so, put its folder on FI_PROVIDER_PATH, and set
 * PSM2_DEVICES=self,shm. */
#include <psm2.h>
#include <stddef.h>

void *fi_prov_ini(void) {
    int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
    psm2_uuid_t job = {1};
    psm2_ep_t endpoint;
    psm2_epid_t address;
    psm2_init(&major, &minor); /* It reports the lack of an adapter, but shared memory still works. */
    if (psm2_ep_open(job, NULL, &endpoint, &address) == PSM2_OK) psm2_ep_close(endpoint, PSM2_EP_CLOSE_FORCE, 0);
    return NULL;
}
