/** Once compiled, the JVM finds null references and the end of the stack by taking SIGSEGV. */
public class Nulls {
    static int length(String text) {
        return text.length();
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    public static void main(String[] arguments) {
        int caught = 0;
        for (int index = 1; index <= 200_000; index++) {
            try {
                length(index % 20_000 == 0 ? null : "text");
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        try {
            recurse(0);
        } catch (StackOverflowError expected) {
            caught++;
        }
        System.out.println("caught " + caught);
    }
}
