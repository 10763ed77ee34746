//! The words that the classifier knows, in their plain form.

use std::collections::HashMap;
use std::sync::OnceLock;

/// A list of words, separated by white space.
pub(super) struct Words {
    list: &'static str,
    /// Each word, and its forms in "s", to the plain word.
    forms: OnceLock<HashMap<String, &'static str>>,
}

const fn words(list: &'static str) -> Words {
    Words {
        list,
        forms: OnceLock::new(),
    }
}

impl Words {
    /// Our own copy of `word`, which may end in a plural's or a verb's "s".
    pub(super) fn find(&self, word: &str) -> Option<&'static str> {
        let forms = self.forms.get_or_init(|| {
            let inflected = self.all().map(|plain| (inflect(plain), plain));
            inflected
                .chain(self.all().map(|plain| (plain.to_owned(), plain)))
                .collect()
        });
        forms.get(word).copied()
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.find(word).is_some()
    }

    pub(super) fn find_any(&self, words: &[String]) -> Option<&'static str> {
        words.iter().find_map(|word| self.find(word))
    }

    /// Chinese and Japanese put no spaces between words.
    pub(super) fn find_inside(&self, text: &str) -> Option<(usize, &'static str)> {
        let known = self.all().filter(|known| !known.is_ascii());
        known
            .filter_map(|known| Some((text.find(known)?, known)))
            .min()
    }

    fn all(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.list.split_ascii_whitespace()
    }
}

fn inflect(plain: &str) -> String {
    match plain.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "sh", "ch"]
            .iter()
            .any(|end| plain.ends_with(end)) =>
        {
            format!("{plain}es")
        }
        _ => format!("{plain}s"),
    }
}

pub(super) static READ: Words = words(
    "get list read search find fetch retrieve query lookup look show view describe inspect
     check count browse explore discover analyze analyse compare diff explain preview validate
     verify lint calculate compute estimate summarize summarise return display provide give
     obtain grep glob ls cat stat peek ping detect identify recommend suggest locate geocode
     scrape extract parse audit review examine enumerate predict forecast measure research
     whoami echo think tell answer determine see learn understand gather collect recall tail
     wait poll scan crawl filter match trace report diagnose assess introspect ask resolve
     convert translate encode decode screenshot snapshot
     获取 查询 搜索 查找 列出 读取 检索 查看 返回 取得 検索",
);

/// Verbs that mean reading in a description, but not in a name such as `report_issue`.
pub(super) static DESCRIBE: Words = words("return provide give tell answer learn collect report");

/// Verbs that descriptions use loosely, so that they do not overrule a name.
pub(super) static LOOSE: Words = words(
    "download export make request format build compile select pull open navigate connect start
     release remove clear manage",
);

/// "Resolve" and "check" change these, and look anything else up.
pub(super) static SETTLED: Words = words(
    "incident issue thread comment conflict alert ticket review discussion conversation checkbox in out",
);

/// Parameters that say where a tool writes.
pub(super) static OUTPUT: Words = words("output out save dest destination download export outfile");
pub(super) static PLACES: Words = words("path file filename dir directory folder outfile");

pub(super) static CHANGE: Words = words(
    "create add update edit write set put patch modify change insert append prepend upsert
     replace move rename copy duplicate clone fork save store upload import export download
     commit stage unstage checkout switch stash rebase revert reset restore undo push pull
     click type press fill select hover drag scroll navigate open close resize submit toggle
     enable disable start stop pause resume cancel abort assign unassign attach detach link
     unlink mark tag label star unstar follow unfollow subscribe unsubscribe archive unarchive
     complete finish reopen lock unlock dismiss manage configure apply register unregister
     init initialize install sync schedule record index ingest format merge split
     connect disconnect login logout authenticate build compile clean clear refresh reload
     restart reboot launch boot trigger retry rerun override overwrite rotate approve reject
     accept join leave play mutate alter migrate rollback upgrade scale watch activate deactivate regenerate renew make new remember
     comment book reserve place issue request increment decrement promote bump fix mkdir
     创建 添加 更新 修改 写入 设置 保存 上传 编辑 作成",
);

pub(super) static DELETE: Words = words(
    "delete remove destroy drop purge erase wipe truncate prune uninstall terminate kill
     rm rmdir del trash forget flush teardown cleanup discard shred 删除 清空 削除",
);

/// Removing one of these from something loses no data.
pub(super) static ATTACHMENTS: Words = words(
    "label tag assignee reviewer reaction watcher sub link dependency breakpoint filter listener
     highlight background formatting favorite cart queue",
);

/// Verbs that delete only some things: clearing a table does, and clearing a filter does not.
pub(super) static EMPTY: Words = words("clear reset clean empty");
pub(super) static DATA: Words = words(
    "database db table collection data bucket index memory history record storage disk volume
     all hard factory graph queue file git",
);

/// Verbs that say nothing until one knows what is run.
pub(super) static RUN: Words = words(
    "run execute exec eval evaluate invoke call perform spawn interpret interact 执行 运行 実行",
);
pub(super) static CODE: Words = words(
    "code command cmd script shell bash sh zsh powershell terminal python javascript js
     typescript node ruby lua applescript osascript sql cypher statement expression program
     process binary snippet cell notebook cli kubectl ssh arbitrary mutation repl container pod
     tool workflow function
     代码 命令 脚本",
);
/// Names that are enough by themselves.
pub(super) static SHELLS: Words = words("bash shell exec eval powershell repl sudo");
pub(super) static QUERY_LANGUAGES: Words = words("sql cypher gremlin aql sqlite mysql postgresql");

/// Query languages that cannot write.
pub(super) static SEARCH_LANGUAGES: Words = words("promql logql traceql soql sosl kql jql nrql");
/// Installing one of these runs its author's code.
pub(super) static SOFTWARE: Words = words("package server plugin extension dependency");

pub(super) static PAY: Words = words(
    "pay refund charge withdraw deposit transfer buy sell purchase trade swap stake unstake
     mint burn donate wire remit 支付 转账",
);
pub(super) static MONEY: Words = words(
    "payment payout refund charge transfer withdrawal trade fund money invoice billing swap bid
     spending allowance usdc eth btc",
);

pub(super) static DEPLOY: Words =
    words("deploy redeploy undeploy publish unpublish release provision rollout ship 部署 发布");
pub(super) static MERGED: Words = words("pull pr mr request branch git");

pub(super) static SEND: Words = words(
    "send post reply forward tweet retweet broadcast notify email mail sms invite share dm
     announce 发送 送信",
);
pub(super) static MESSAGES: Words = words(
    "message email mail sms tweet post dm invitation invite campaign broadcast call channel
     slack twitter linkedin reddit bluesky",
);
/// What is sent to a program, or stays inside a ticket or a draft.
pub(super) static NOT_SENT: Words = words("draft comment key keystroke input template review note");

pub(super) static GRANT: Words =
    words("grant revoke authorize deauthorize ban unban kick suspend impersonate chmod chown");
pub(super) static ACCESS: Words = words(
    "permission role acl iam rbac access privilege credential password secret apikey mfa
     collaborator member membership admin ownership protection policy webhook
     certificate visibility sharing",
);
/// These are access only as the verb's own object: "create user", but not "add user note".
pub(super) static ACCOUNTS: Words = words("user account token");

pub(super) static OPERATE: Words =
    words("shutdown reboot drain cordon uncordon failover decommission");
pub(super) static INFRASTRUCTURE: Words = words(
    "dns nameserver firewall vpc subnet cluster deployment pod namespace instance vm droplet
     infrastructure terraform pulumi helm kubectl kubernetes k8s ingress balancer production
     replica container lambda ec2 machine pipeline pipelinerun taskrun",
);

/// Verbs that are as often nouns, so that a later verb is the real one: `commit_list`.
pub(super) static ALSO_NOUNS: Words = words(
    "issue pull request commit merge release deploy build run call post email mail sms tweet
     comment label tag link record index store transfer trade swap charge refund deposit order
     review report audit research query book place type schedule format export import patch
     stage stash star fork share trigger archive filter match trace scan reply invite purchase
     change update open new start stop set play scale wire ship watch forecast check view diff
     download upload test stake unstake mint trash lock switch sync login dm rollout split
     duplicate forward snapshot screenshot",
);

/// Nouns that, as the end of a name with no verb, ask for something to read.
pub(super) static FACTS: Words = words(
    "info information status detail stat statistic summary history log metric doc documentation
     help guide schema metadata version price quote weather news overview health usage tree
     analysis report top result score trend size balance reference example ranking leaderboard
     rule tip instruction changelog reader viewer finder fetcher getter",
);

/// After a word that can be a noun, these show that it is one: `deploy_status`.
pub(super) static ABOUT: Words =
    words("status info detail history quote log stat note guide doc reader");

/// Words that may stand before a description's verb.
pub(super) static PREAMBLE: Words = words(
    "this the a an tool function endpoint method use used it to for will can that which is
     allow let help enables you user also then please when need want useful
     purpose description deprecated optionally always ,",
);

/// Parameters that choose what a tool does.
pub(super) static SELECTORS: Words =
    words("action operation op method command mode verb subcommand");
