/* Distances from one vector to many, as a search library computes them. */
static float points[1024][256], query[256];
float distances[1024];

void nearest(int rounds) {
    for (int round = 0; round < rounds; round++) {
        query[round % 256] += 1;
        points[round % 1024][0] += 1;
        for (int point = 0; point < 1024; point++) {
            float sum = 0;
            for (int at = 0; at < 256; at++)
                sum += (points[point][at] - query[at]) * (points[point][at] - query[at]);
            distances[point] = sum;
        }
    }
}
