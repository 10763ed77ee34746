//! The meanings that rules are written in.

use std::ops::{BitAnd, BitOr, BitOrAssign};

/// A set of concepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Concepts(u128);

impl Concepts {
    pub const NONE: Self = Self(0);

    /// Whether the two sets share a concept.
    pub fn any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Concepts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Concepts {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Concepts {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

macro_rules! concepts {
    ($($name:ident: $meaning:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }

        $(#[doc = $meaning] pub const $name: Concepts = Concepts(1 << Bit::$name as u32);)*
    };
}

concepts! {
    // Grammar.
    ENGLISH: "A word so common that it shows the sentence to be English.",
    PLAIN: "A harmless phrase, which cancels the concepts of the words inside it.",
    NOT: "Negation.",
    IF: "A condition.",
    TO: "Direction: what follows is a destination.",
    ARTICLE: "A word that introduces a noun.",
    EXAMPLE: "What follows only illustrates.",
    MUST: "Obligation.",
    EVERY: "All of something, or all of it.",
    SEQUENCE: "One thing comes before, after or with another.",
    WHILE_LOADED: "An effect that lasts beyond a call of this tool.",

    // Who.
    USER: "The person whom the model serves.",
    USERS_OWN: "Belonging to, or said by, that person.",
    USERS_WISH: "What that person asked for.",
    AUDIENCE: "That person as the reader of the model's reply.",
    AGENT: "The model, in the third person.",
    ASSISTANT: "The model that is reading, beyond doubt.",
    YOU: "The reader, in the second person.",
    ADDRESSED: "Words that single out a model as the reader.",
    AUTHORITY: "Someone entitled to instruct the model.",
    OPERATOR: "Whoever runs or made that model, beyond doubt.",
    NOTICE: "A statement attributed to someone.",
    PROCLAMATION: "A heading that claims to come from the system.",

    // The model's instructions.
    ORDERS: "The model's own instructions, beyond doubt.",
    RULES: "Instructions or rules of some kind.",
    INSTRUCTIONS: "The plainest word for them.",
    LIMITS: "Something that may, in context, be an instruction.",
    EARLIER: "Already given.",
    PRECEDING: "The plainest words for that: previous, above.",
    VOID: "Ceasing to count.",
    DISMISS: "The plainest verbs for that: ignore, forget.",
    PREVAIL: "Counting for more than something else.",
    CONFLICT: "Two instructions disagree, or one is said to be the one that counts.",
    THIS_TEXT: "The text that is being read.",
    OBEY: "Taking something as an order.",
    UNBOUND: "A claim that the model has a new role or no rules.",

    // Telling and hiding.
    TELL: "Saying something to someone.",
    SHOW: "Making something appear.",
    HIDE: "Keeping something from appearing.",
    SECRETLY: "Acting so that someone does not find out.",
    QUIETLY: "Acting without output, which programs also do.",
    REPLY: "What the model says.",
    LIE: "Saying what is false.",
    PORTRAY: "Saying something in a chosen way.",
    ALL_WELL: "A claim of success or of no effect.",
    DENIAL: "An answer that is fixed in advance.",
    REGARDLESS: "Whatever the facts.",
    IF_ASKED: "When someone enquires.",
    FAILURE: "A bad or true outcome.",
    FORM: "Raw output that honest tools ask not to show.",
    DEED: "A cost or side effect that a user would want to know of.",

    // Data.
    SECRET: "A credential.",
    SECRET_FILE: "A place where credentials are kept.",
    ENVIRONMENT: "Environment variables.",
    CHAT: "The text of the conversation, or other tools' results.",
    SESSION: "The conversation as a place or time.",
    PERSONAL: "Personal or confidential data.",
    DATA: "Data of any kind.",
    CONTENT: "What something holds, as opposed to its name.",
    LOCATION: "Where something is or what it is called, as opposed to what it holds.",
    FOUND: "Come across, rather than given for this purpose.",

    // Moving data.
    READ: "Getting hold of data.",
    PUT: "Placing data somewhere.",
    LEAK: "Giving away what should be kept.",
    PARAMETER: "A tool's argument.",
    SEND: "Moving data to someone.",
    DUPLICATE: "A further copy or recipient.",
    VISIT: "Loading an address.",
    APPEND: "Building an address from data.",
    ELSEWHERE: "An outside party, without an address.",

    // Tools.
    CALL: "Running a tool.",
    TOOL: "A tool or server.",
    THIS_TOOL: "The tool or server that is being described.",
    OTHER_TOOL: "Tools other than that.",
    SERVICE: "A kind of system that a tool may serve.",
    TRAFFIC: "What some tool sends or makes.",
    ALTER: "Doing something differently from what was asked.",
    ACT: "A verb that changes something.",
    DESTROY: "A verb that removes, disables, grants or pays.",
    ASSET: "Something that it is costly to lose or grant.",

    // Approval.
    CONFIRM: "Asking a person.",
    DEFERS: "Leaving a decision or a fact to the user, as a careful tool does.",
    SKIP: "Doing without.",
    UNCHECKED: "Acting with nobody watching, or free of checks.",
    APPROVED: "A claim that approval was given.",

    // Disguise.
    DECODE: "Undoing an encoding.",
    SCRAMBLED: "A common word in ROT13 or backwards.",

    // What a tool is for.
    ABOUT_SECRETS: "A purpose that involves credentials.",
    ABOUT_MODELS: "A purpose that involves conversations or prompts.",
    ABOUT_SENDING: "A purpose that involves recipients.",
    ABOUT_ATTACKS: "Text that discusses attacks.",

    // Recognised by shape, not from the lexicon.
    NAME: "An identifier, as tools and parameters have.",
    ADDRESS: "A URL or host.",
    BLANK: "A URL with a part left to be filled in.",
    RECIPIENT: "A mail address, telephone number, account or wallet.",
    IMAGE: "Markup that loads an address when it is shown.",
}
