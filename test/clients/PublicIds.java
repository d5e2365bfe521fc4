// The format of public IDs as the manual specifies it, on Bouncy Castle's FF1.
// Takes groups of three arguments, a key in hexadecimal, a prefix and an ID, and prints each text.

import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.bouncycastle.crypto.fpe.FPEFF1Engine;
import org.bouncycastle.crypto.params.FPEParameters;
import org.bouncycastle.crypto.params.KeyParameter;

public class PublicIds {
    private static final String ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
    private static final int DIGITS = 13;

    private static String publicId(byte[] key, String prefix, long id) {
        byte[] plain = new byte[DIGITS];
        byte[] hidden = new byte[DIGITS];
        for (int i = 0; i < DIGITS; i++) {
            plain[DIGITS - 1 - i] = (byte) (id >>> (5 * i) & 31);
        }

        FPEFF1Engine ff1 = new FPEFF1Engine();
        ff1.init(true, new FPEParameters(new KeyParameter(key), 32, prefix.getBytes(StandardCharsets.US_ASCII)));
        ff1.processBlock(plain, 0, DIGITS, hidden, 0);

        StringBuilder text = new StringBuilder(prefix + "_");
        int check = 0;
        for (byte digit : hidden) {
            text.append(ALPHABET.charAt(digit));
            check = (check ^ digit) * 2;
            check = check >= 32 ? check ^ 37 : check;
        }
        return text.append(ALPHABET.charAt(check)).toString();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < arguments.length; i += 3) {
            System.out.println(publicId(HexFormat.of().parseHex(arguments[i]), arguments[i + 1], Long.parseLong(arguments[i + 2])));
        }
    }
}
