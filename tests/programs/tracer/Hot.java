import java.nio.file.Files;
import java.nio.file.Path;

/** Compiled code, safepoints, garbage collection, and faults that the virtual machine handles. */
public final class Hot {
    private Hot() {}

    static long hotLoop(int[] values) {
        long total = 0;
        for (int value : values) total = (total * 31 + value) % 1000003;
        return total;
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        long[] totals = new long[2];
        Thread other = new Thread(() -> totals[1] = work());
        other.start();
        totals[0] = work();
        System.gc();
        other.join();
        try {
            overflow(0);
        } catch (StackOverflowError expected) {
            System.out.println("overflowed");
        }
        System.out.println(totals[0] + " " + totals[1]);
        Files.writeString(Path.of("pid"), Long.toString(ProcessHandle.current().pid()));
    }

    static long work() {
        long total = 0;
        for (int round = 0; round < 4000; round++) {
            int[] values = new int[2000];
            values[round % 2000] = round;
            try {
                total += hotLoop(round % 1000 == 999 ? null : values);
            } catch (NullPointerException expected) {
                total++;
            }
        }
        return total;
    }
}
