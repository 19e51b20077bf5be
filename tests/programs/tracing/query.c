int ibv_query_device(void *context, void *attributes);

int main(void) {
    return ibv_query_device(0, 0) != 0;
}
