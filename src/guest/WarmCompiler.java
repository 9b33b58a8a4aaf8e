// A javac that stays, and compiles one source after another. src/lib/call/warm_compiler.c talks
// to it. It has no class path, so it reads nothing but the source and the JDK, and runs no plugin.
//
// A question is the directory for the classes, the source's path and its size, each with a NUL
// after it, and then the source. An answer is javac's exit code, a space, the size of its
// messages, a line break, and the messages. Whenever javac itself might have said something else,
// or may have been harmed, this ends without an answer.

import java.io.*;
import java.nio.file.*;

public class WarmCompiler {
    // A quarter of javac's own, since warm code takes less: what overflows there must do so here.
    static final long STACK_BYTES = 256 << 10;
    static final long MAX_KEPT_BYTES = 256 << 20;

    static String readField(InputStream in) throws IOException {
        ByteArrayOutputStream field = new ByteArrayOutputStream();
        for (int next; (next = in.read()) != 0; field.write(next)) {
            if (next < 0) throw new EOFException();
        }
        return field.toString("UTF-8");
    }

    static boolean answer(DataInputStream in) throws IOException {
        Path classes = Paths.get(readField(in)), path = Paths.get(readField(in));
        byte[] source = new byte[Integer.parseInt(readField(in))];
        in.readFully(source);
        Files.createDirectories(classes);
        Files.write(path, source);

        StringWriter said = new StringWriter();
        String[] arguments = {
            "-encoding", "UTF-8", "-proc:none", "-d", classes.toString(),
            "-cp", classes.resolve("no-class-path").toString(), path.toString(),
        };
        int status = com.sun.tools.javac.Main.compile(arguments, new PrintWriter(said));
        Files.delete(path);
        String text = said.toString();
        if (status > 1 || text.contains("error while writing") || text.contains("StackOverflow")
                || Runtime.getRuntime().totalMemory() > MAX_KEPT_BYTES) {
            return false;
        }
        byte[] messages = text.getBytes("UTF-8");
        System.out.print(status + " " + messages.length + "\n");
        System.out.write(messages, 0, messages.length);
        System.out.flush();
        return true;
    }

    static void serve() {
        DataInputStream in = new DataInputStream(System.in);
        try {
            while (answer(in)) continue;
        } catch (IOException ended) {
            // The library compiles the plain way.
        }
    }

    public static void main(String[] arguments) {
        new Thread(null, WarmCompiler::serve, "main", STACK_BYTES).start();
    }
}
