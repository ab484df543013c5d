// A program of the stand-in for Cray MPICH.

void describe_job(void);

int main(void) {
    describe_job();
    return 0;
}
